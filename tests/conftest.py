import os

# Workers already use every core, and the matrices are small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
