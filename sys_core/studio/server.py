"""Serves the studio to this machine alone."""

import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sys_core import UserError

LARGEST_UPLOAD = "2gb"


def serve(models: Sequence[str] = (), port: int | None = None, opens_browser: bool = True) -> None:
    """Until Ctrl-C. Uploads and results lie in a private folder that goes when it ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="sys-run-studio-") as scratch:
        # Gradio serves all of its own folder, which other programs share unless it is moved, and
        # its variables could open the server to more than the arguments below do.
        for name in [name for name in os.environ if name.startswith("GRADIO_")]:
            del os.environ[name]
        os.environ.update(
            GRADIO_TEMP_DIR=scratch, GRADIO_ANALYTICS_ENABLED="False", GRADIO_RUN_HISTORY="False"
        )
        import gradio as gr

        from sys_core.studio.fence import FENCE, LOOPBACK
        from sys_core.studio.page import CSS, page
        from sys_core.studio.workshop import Workshop

        theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
        blocks = page(Workshop(Path(scratch), models))
        try:
            _, address, _ = blocks.launch(
                server_name=LOOPBACK, server_port=port, share=False, inbrowser=opens_browser,
                theme=theme, css=CSS, footer_links=[], max_file_size=LARGEST_UPLOAD,
                app_kwargs={"middleware": FENCE}, enable_monitoring=False, ssr_mode=False,
                quiet=True, prevent_thread_lock=True,
            )  # fmt: skip
        except OSError as error:
            raise UserError(f"Port {port or 7860} is taken. Give another with --port.") from error
        print(f"The studio is at {address}. Ctrl-C ends it.", flush=True)
        blocks.block_thread()
