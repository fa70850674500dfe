"""Where the files that ship with gazelab are."""

from pathlib import Path

PACKAGE = Path(__file__).parent

# The folder that holds widgets/, notebooks/ and data_catalog.yaml: the package once installed, else the checkout.
BUNDLE = PACKAGE if (PACKAGE / "widgets").is_dir() else PACKAGE.parent
