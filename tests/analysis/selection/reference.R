# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(MASS); library(jsonlite)})
source("../../data/tables.R")

power <- function(name, formula, weights = NULL) {
  d <- table_of(name)
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  m <- lm(as.formula(formula), d, weights = w)
  # car's limits are Wald's, and it centres weighted residuals. So lm scores each of its transforms.
  y <- model.response(model.frame(m))
  chi2 <- function(lambda) {
    d$z <- bcPower(y / mean(y), lambda, jacobian.adjusted = TRUE)
    -2 * as.numeric(logLik(lm(update(as.formula(formula), z ~ .), d, weights = w)))
  }
  best <- optimize(chi2, c(-3, 3), tol = 1e-10)
  limit <- function(side) uniroot(
    function(l) chi2(l) - best$objective - qchisq(0.95, 1), best$minimum + c(0, side), tol = 1e-10
  )$root
  # MASS ignores the weights in its residuals.
  grid <- if (is.null(weights)) boxcox(as.formula(formula), data = d, lambda = seq(-4, 4, 0.001), plotit = FALSE)
  list(
    data = name, formula = formula, weights = weights, estimate = best$minimum,
    car = unname(powerTransform(m)$lambda),
    lower = limit(-3), upper = limit(3), mass = grid$x[which.max(grid$y)],
    press = sum(d$w * (residuals(m) / (1 - hatvalues(m)))^2)
  )
}

cases <- list(
  power("cars", "dist ~ speed + I(speed^2)"),
  power("cars", "dist ~ speed + I(speed^2)", "1/speed"),
  power("mtcars", "mpg ~ factor(cyl) + wt + hp + I(hp^2)"),
  power("mtcars", "mpg ~ wt + hp + wt:hp", "1/disp"),
  power("salaries", "salary ~ discipline + years + I(years^2)"),
  power("engel", "foodexp ~ log(income)"),
  power("co2", "co2 ~ week + I(week^2)")
)
lines <- sapply(cases, toJSON, digits = I(12), auto_unbox = TRUE, null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "reference.json")
