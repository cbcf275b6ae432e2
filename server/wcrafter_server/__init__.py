"""The local server and the `wcrafter` command."""

import locale
import os
import sys

# Or transformers fetches compiled code from the Hub as it loads a model, and runs it.
os.environ.setdefault("USE_HUB_KERNELS", "NO")

# OpenColorIO hands paths in UTF-8 to the C++ runtime, which would read them in the code page.
if sys.platform == "win32":
    locale.setlocale(locale.LC_CTYPE, ".UTF8")
