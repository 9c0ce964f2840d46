"""`make gpu-check`: builds, tests and times the CUDA back end in one offline run."""
