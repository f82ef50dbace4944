"""The examples that check their own results."""

import os
import subprocess

import pytest


def run(*words, device):
    done = subprocess.run(
        words, env={**os.environ, "STOKER_DEVICE": device}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_cnn_is_built_layer_by_layer(stoker, command_path):
    assert "Class 4" in run(command_path.with_name("build_cnn"), device=stoker.device)


def test_cuda_plugins_of_both_generations_are_saved_and_loaded(gpu_stoker, command_path):
    library = command_path.parents[1] / "lib/libexample_plugins.so"
    if not library.exists():
        pytest.skip("there is no nvcc")
    program, engine = command_path.with_name("use_plugins"), gpu_stoker.new_file(".engine")
    run(program, "build", library, engine, device=gpu_stoker.device)
    assert "3 rows: 0 values are wrong" in run(program, "run", library, engine, device=gpu_stoker.device)
