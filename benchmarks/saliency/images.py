"""The shipped models on OSIE's 100 test images: python -m benchmarks.saliency.images"""

import polars as pl

from benchmarks.saliency.kept_features import default_model
from benchmarks.saliency.spectral_residual import SpectralResidual
from gazelab.saliency import CentreBias, SaccadeModel, evaluate
from tests.saliency.osie import load_osie


def show(table):
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=250, fmt_str_lengths=60):
        print(table, flush=True)


def main():
    model, train, test = default_model(__doc__), load_osie("train"), load_osie("test")
    bias = CentreBias.fit(train)
    show(evaluate({"dinov2": model}, test, baseline=bias, saccades=SaccadeModel.load()).table())
    others = {"spectral residual": SpectralResidual(bias.grid).tune(train[:100]), "hmax": "hmax"}
    show(evaluate(others, test, baseline=bias).table())


if __name__ == "__main__":
    main()
