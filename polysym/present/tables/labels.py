"""The headings of result frames, as they are published."""

from collections.abc import Mapping
from dataclasses import replace

from polysym.present.tables.grid import Cell, Grid, words

R2 = Cell("R²", "R²", "R^{2}")
HEADINGS = {
    **{name: Cell(name, name, name) for name in "tF"},
    "chi2": Cell("χ²", "χ²", r"\chi^{2}"),
    "chi_square": words("Residual χ²", r"\text{Residual } \chi^{2}"),
    "chi_square_pvalue": words("p of residual χ²", r"p \text{ of residual } \chi^{2}"),
    "p_value": Cell("p", "p", "p"),
    **dict.fromkeys(["rsquared", "r2"], R2),
    "rsquared_within": Cell("Within R²", "Within R²", r"\text{Within } R^{2}"),
    "rsquared_adj": Cell("Adjusted R²", "Adjusted R²", r"\text{Adjusted } R^{2}"),
    "rsquared_pred": Cell("Predicted R²", "Predicted R²", r"\text{Predicted } R^{2}"),
    **{name: words(name.upper()) for name in ("aic", "bic", "rss", "rmse", "mse", "mae", "vif")},
    **{
        name: words(name.replace("_", " ").capitalize())
        for name in (
            *("term", "degree", "variable", "model", "estimate", "lower", "upper", "fit", "kind"),
            *("test", "fitted", "start", "end", "statistic", "row", "in_range", "extrapolated"),
            *("leverage", "studentized", "pure_error", "reading", "trend", "coded", "source"),
            *("step", "added", "dropped", "coefficients", "chosen"),
            *("eigenvalue", "weighted", "meaning"),
            *("nominal", "passed", "replicates", "limit", "remark", "standards", "weights"),
            *("unsolved", "lowest", "highest", "detection", "quantification"),
        )
    },
    **{
        name: words(heading)
        for name, heading in {
            "std_error": "Std. error",
            "df_resid": "Residual df",
            "deviance": "Deviance",
            "resid_deviance": "Residual deviance",
            "df_denom": "Error df",
            "sum_sq": "Sum of squares",
            "mean_sq": "Mean square",
            "train_rmse": "Training RMSE",
            "max_error": "Largest error",
            "error_percent": "Error (%)",
            "mean_error_percent": "Mean error (%)",
            "max_error_percent": "Largest error (%)",
            "cv_percent": "CV (%)",
            "test_rmse": "Test RMSE",
            "cv_rmse": "CV RMSE",
            "cv_se": "CV s.e.",
            "loo_rmse": "LOO RMSE",
            "lack_of_fit_p": "Lack-of-fit p",
            "cooks_distance": "Cook’s distance",
            "dffits": "DFFITS",
            "breusch_pagan": "Breusch–Pagan",
            "durbin_watson": "Durbin–Watson",
            "jarque_bera": "Jarque–Bera",
            "shapiro_wilk": "Shapiro–Wilk",
            "reset": "RESET",
            "press": "PRESS",
            "aicc": "AICc",
            "bicc": "BICc",
            "ci_lower": "CI lower",
            "ci_upper": "CI upper",
            "pi_lower": "PI lower",
            "pi_upper": "PI upper",
        }.items()
    },
}


def published(grid: Grid, headings: Mapping[str, str] | None = None) -> Grid:
    """Put words in place of the package's column names."""
    titles = [cell.text for cell in grid.header]
    if grid.stubs and titles[0] == "test":
        body = tuple((HEADINGS.get(row[0].text, row[0]), *row[1:]) for row in grid.body)
        grid = replace(grid, body=body)
    known = HEADINGS | {name: words(shown) for name, shown in (headings or {}).items()}
    return replace(grid, header=tuple(known.get(title, words(title)) for title in titles))
