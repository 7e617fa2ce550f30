# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(lmtest); library(jsonlite)})
source("../../data/tables.R")

describe <- function(name, formula, weights = NULL) {
  d <- table_of(name)
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  m <- lm(as.formula(formula), d, weights = w)
  # lmtest refuses weights, ignores them, or takes them as counts. So it is given the equivalent
  # unweighted model, whose rows are multiplied by the roots of the weights.
  X <- model.matrix(m)
  y <- model.response(model.frame(m)) * sqrt(d$w)
  Q <- qr.Q(qr(X * sqrt(d$w)))
  Z <- qr.Q(qr(X))[, -1]
  f <- as.vector(scale(fitted(m)))
  plain <- is.null(weights)
  bp <- if (plain) bptest(m) else bptest(y ~ 0 + Q, ~ Z, data = d)
  dw <- dwtest(y ~ 0 + Q, iterations = 500)
  reset <- anova(m, update(m, . ~ . + I(f^2) + I(f^3), data = cbind(d, f)))
  reset <- c(reset$F[2], reset$`Pr(>F)`[2])
  # resettest takes raw powers of the fitted values, which cost it digits on the larger sets.
  if (plain && nrow(d) <= 50) reset <- with(resettest(m), c(statistic, p.value))
  e <- weighted.residuals(m)
  z <- (e - mean(e)) / sqrt(mean((e - mean(e))^2))
  rows <- unique(c(round(seq(1, nrow(d), length.out = 5)), which.max(cooks.distance(m))))
  measures <- influence.measures(m)$infmat[rows, ]
  inflation <- as.matrix(vif(m))[, 1]
  list(
    data = name, formula = formula, weights = weights, rows = rows - 1,
    leverage = measures[, "hat"], studentized = rstudent(m)[rows],
    cooks_distance = measures[, "cook.d"], dffits = measures[, "dffit"],
    cov_ratio = measures[, "cov.r"], last_dfbetas = measures[, ncol(X)], vif = inflation,
    breusch_pagan = c(bp$statistic, bp$p.value), durbin_watson = c(dw$statistic, dw$p.value),
    reset = reset, shapiro_wilk = with(shapiro.test(e), c(statistic, p.value)),
    jarque_bera = length(e) * (mean(z^3)^2 / 6 + (mean(z^4) - 3)^2 / 24)
  )
}

cases <- list(
  describe("cars", "dist ~ speed + I(speed^2)"),
  describe("cars", "dist ~ speed + I(speed^2)", "1/speed"),
  describe("mtcars", "mpg ~ factor(cyl) + wt + hp + I(hp^2)"),
  describe("mtcars", "mpg ~ wt + hp + wt:hp", "1/disp"),
  describe("DNase", "density ~ conc + I(conc^2) + I(conc^3)"),
  describe("DNase", "density ~ conc + I(conc^2) + I(conc^3)", "1/conc"),
  describe("nile", "volume ~ I(year - 1900) + I((year - 1900)^2)"),
  describe("engel", "foodexp ~ income + I(income^2)"),
  describe("engel", "foodexp ~ income + I(income^2)", "1/income^2"),
  describe("co2", "co2 ~ week + I(week^2) + I(week^3)")
)
lines <- sapply(cases, toJSON, digits = I(15), auto_unbox = TRUE, null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "reference.json")
