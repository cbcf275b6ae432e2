import pytest

from tests.diffusion.conftest import engine, packed, planned, studio, tiny  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def gpu():
    """Skipped even in CI, which has none. `make test-gpu` runs these."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
