"""Makes the README's gallery: `sys-run stylize --domain` on the three sample photos."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from sys_core import SAMPLES, domains, stylize

CELL, HEADING = 192, 32

names = [name for name in domains() if name != "photo"]
photos = sorted((SAMPLES / "test/photo").glob("*.jpg"))
sheet = Image.new("RGB", (CELL * (1 + len(names)), HEADING + CELL * len(photos)), "white")
pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
for column, name in enumerate([None, *names]):
    pen.text((CELL * (column + 0.5), HEADING / 2), name or "source", "black", font, "mm")
    for row, photo in enumerate(photos):
        picture = stylize(photo, domain=name).pil() if name else Image.open(photo)
        cell = picture.resize((CELL, CELL), Image.Resampling.LANCZOS)
        sheet.paste(cell, (CELL * column, HEADING + CELL * row))
sheet.save(Path(__file__).with_name("domains.jpg"), quality=90)
