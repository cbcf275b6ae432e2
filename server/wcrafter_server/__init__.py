"""The local server and the `wcrafter` command."""

import os

# Or transformers fetches compiled code from the Hub as it loads a model, and runs it.
os.environ.setdefault("USE_HUB_KERNELS", "NO")
