"""The saved format's own names for its records and their keys.

A class or a field may be renamed freely: the file keeps the name that is written here. Changing
what a record holds needs a step in `migrations.py`.
"""

from polysym.algebra import expression
from polysym.analysis.extrapolation.ellipsoid import Ellipsoid
from polysym.analysis.extrapolation.support import GroupRanges, Region
from polysym.analysis.fitted import Digest
from polysym.analysis.prediction import Errors
from polysym.basis.ladder import GroupLadders, Ladder
from polysym.design.rows import Survey
from polysym.estimators import descent, glm, measured, minimax, penalties, quantile, robust
from polysym.estimators.constrained import Constrained
from polysym.estimators.constrained.shapes import Bound
from polysym.estimators.least_squares import LeastSquares
from polysym.estimators.within import Within
from polysym.formula import spec
from polysym.inference.covariances import HAC, HC, Cluster, Covariance
from polysym.inference.families import Family
from polysym.inference.solution import Equalities, Inference, SumsOfSquares
from polysym.solve.absorption import Absorbed
from polysym.solve.ols import ReducedRows
from polysym.storage.record import SavedModel

# Each tag's class and keys. `key:field` is for a field whose name in the code is not its key.
RECORDS: dict[str, tuple[type, str]] = {
    "SavedModel": (
        SavedModel,
        "spec survey products ladders restriction mixing precise_basis coefficients estimates "
        "precise weight_sum df_resid scale squares inference method implicit_constant absorbed "
        "family deviance equalities digest function_values",
    ),
    # The formula
    "Spec": (
        spec.Spec,
        "formula response response_label inputs atoms factors columns weights weights_label "
        "notes empty_cells absorbed unsettled link offset searched sigma mixtures",
    ),
    "Break": (spec.Break, "variable labels atom place p_value profile"),
    "Powers": (spec.Powers, "variable labels candidates chosen alpha"),
    "Candidate": (spec.Candidate, "form powers deviance df p_value"),
    "Input": (spec.Input, "name levels clock unit"),
    "Uncertainty": (spec.Uncertainty, "y predictor x correlated"),
    "Link": (spec.Link, "name power of_event"),
    "Clock": (spec.Clock, "kind unit origin zone shifting"),
    "Factor": (spec.Factor, "expression levels reference"),
    "Column": (spec.Column, "label term polynomial contrasts generated"),
    "Contrast": (spec.Contrast, "factor values"),
    "Variable": (expression.Variable, "name"),
    "Number": (expression.Number, "value"),
    "Text": (expression.Text, "value"),
    "Call": (expression.Call, "function arguments"),
    "UserCall": (expression.UserCall, "function arguments"),
    "Spline": (
        expression.Spline,
        "function arguments knots column degree include_intercept constraint",
    ),
    # The data
    "Survey": (
        Survey,
        "nobs missing zero_weight ranges means atom_ranges response_range log_weight_sum clusters "
        "indicators singletons",
    ),
    "Digest": (Digest, "region smearing errors equation press passing"),
    "Region": (Region, "groups mixtures reach whitener ellipsoid candidates"),
    "Ellipsoid": (Ellipsoid, "names centre spread correlation reach"),
    "GroupRanges": (GroupRanges, "variable factors ends"),
    "Mixture": (spec.Mixture, "components total low high"),
    "Errors": (Errors, "count squared absolute mean spread largest"),
    # The solution
    "Ladder": (Ladder, "nodes scale"),
    "GroupLadders": (GroupLadders, "factor each"),
    "SumsOfSquares": (SumsOfSquares, "ssr ess"),
    "Inference": (Inference, "reduced variance df llf cov sandwich nested"),
    "Equalities": (Equalities, "rows free hold_constant"),
    "ReducedRows": (ReducedRows, "triangle response"),
    "Absorbed": (Absorbed, "values within_ss df nested_df marks"),
    "Classical": (Covariance, ""),
    "HC": (HC, "kind"),
    "Cluster": (Cluster, "by second counts"),
    "HAC": (HAC, "lags chosen"),
    "LocalDensity": (quantile.LocalDensity, ""),
    # The kinds of fit
    "LeastSquares": (LeastSquares, ""),
    "Constrained": (Constrained, "equations shapes binding bounds digits p_value"),
    "Bound": (Bound, "kind variable low high"),
    "Within": (Within, ""),
    "Correlated": (measured.Correlated, ""),
    "ErrorsInX": (measured.ErrorsInX, ""),
    "GLM": (glm.GLM, "family"),
    "Family": (Family, "name link parameter"),
    "Robust": (robust.Robust, "kind seed"),
    "Quantile": (quantile.Quantile, "q"),
    "Minimax": (minimax.Minimax, "max_error"),
    "Ridge": (penalties.Ridge, "alpha alphas folds seed search"),
    "Lasso": (penalties.Lasso, "alpha alphas folds seed search"),
    "ElasticNet": (penalties.ElasticNet, "alpha alphas folds seed search l1_ratio"),
    "Search": (penalties.Search, "alphas path cv_mse cv_se"),
    "GradientDescent": (
        descent.GradientDescent,
        "learning_rate iterations batch_size tolerance seed textbook history",
    ),
    "History": (descent.History, "loss least_loss learning_rate distance converged"),
}
TAGS = {record: tag for tag, (record, _) in RECORDS.items()}


def fields(tag: str) -> dict[str, str]:
    """Return the name of each field of a record, by its key in the file."""
    return {entry.split(":")[0]: entry.split(":")[-1] for entry in RECORDS[tag][1].split()}
