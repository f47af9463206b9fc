"""Redraw the manual's images: python docs/images/make.py. It needs both extras and Chromium."""

import contextlib
import io
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

import tidymodels_py as tm

CHROMIUM = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --no-sandbox --disable-sync "
    "--disable-background-networking --disable-component-update --force-device-scale-factor=1.25"
)


def save(name, image):
    image.convert("RGB").save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def drawn(plot):
    plot.figure.savefig(png := io.BytesIO(), dpi=100)
    return Image.open(png)


def photographed(table):
    with tempfile.TemporaryDirectory() as folder:
        page, png = Path(folder, "table.html"), Path(folder, "table.png")
        page.write_text(table.as_raw_html(make_page=True), encoding="utf-8")
        own = [f"--user-data-dir={folder}", "--window-size=900,1200", f"--screenshot={png}"]
        subprocess.run([*CHROMIUM.split(), *own, page.as_uri()], check=True, capture_output=True)
        image = Image.open(png).convert("RGB")
    return ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), 10, "white")


def survival():
    """Draw the trial that the page's first example simulates."""
    page, scope = Path(__file__).parents[1] / "survival.md", {}
    exec(page.read_text(encoding="utf-8").split("```")[1].removeprefix("python"), scope)
    save("survival", drawn(tm.plot_survival(scope["trial"], "Surv(months, died) ~ arm")))


def main():
    survival()
    cars, titanic = tm.datasets.mtcars(), tm.datasets.titanic()
    choice = tm.fit(tm.datasets.insurance(), "product ~ .", model="mnlogit")
    save("coefficients", drawn(tm.plot_coefficients(choice, exponentiate=True)))
    save("autoplot", drawn(tm.autoplot(tm.fit(cars, "mpg ~ wt + hp"), label="model")))
    new = tm.grid(age=range(21, 68), gender=["Female", "Male"])
    by_age = tm.fit(tm.datasets.insurance(), "product ~ age + gender", model="mnlogit")
    save("predictions", drawn(tm.plot_predictions(by_age, new)))
    options = {"family": "binomial", "exponentiate": True}
    by_class = tm.subgroups(titanic, "Survived ~ Sex + Age", "Sex", ["Pclass"], **options)
    save(
        "subgroups", drawn(tm.plot_coefficients(by_class, numbers=True, labels={"Pclass": "Class"}))
    )
    spline = tm.fit(titanic, "Survived ~ ns(Age, 4) + Sex + factor(Pclass)", family="binomial")
    curve = tm.plot_predictions(spline, x="Age", reference=30, exponentiate=True)
    save("dose-response", drawn(curve))
    page, scope = Path(__file__).parents[1] / "tables.md", {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(page.read_text(encoding="utf-8").split("```")[1].removeprefix("python"), scope)
    save("table", photographed(scope["table"]))


if __name__ == "__main__":
    main()
