"""`sys-run studio`: a page for this machine's browser, built on the public API alone."""
