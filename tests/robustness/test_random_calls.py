import os
import subprocess
import sys
from pathlib import Path


def test_calls_in_any_order_return(command_path):
    environment = os.environ | {"PYTHONPATH": str(command_path.parents[1] / "python")}
    subprocess.run(
        [sys.executable, Path(__file__).with_name("random_calls.py"), "0", "100"], env=environment, check=True
    )
