"""The browser page for labelling and steering."""

from rba_gym.extras import require

for _module in ("fastapi", "filelock", "uvicorn"):
    require(_module, "app")
