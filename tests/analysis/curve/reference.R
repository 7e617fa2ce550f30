# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(sandwich); library(jsonlite)})
source("../../data/tables.R")
delta <- function(model, text, vcov. = vcov(model)) {
  b <- setNames(coef(model), paste0("b", seq_along(coef(model)) - 1))
  dimnames(vcov.) <- list(names(b), names(b))
  unname(unlist(deltaMethod(b, text, vcov. = vcov.)[1:2]))
}
salaries <- table_of("salaries"); mtcars <- table_of("mtcars"); dnase <- table_of("DNase")
quadratic <- lm(salary ~ years + I(years^2), salaries)
cubic <- lm(salary ~ years + I(years^2) + I(years^3), salaries)
groups <- lm(salary ~ discipline * (years + I(years^2)), salaries)
logs <- lm(log(salary) ~ log(years) + I(log(years)^2), salaries)
mixed <- lm(salary ~ years + log(years), salaries)
held <- lm(mpg ~ hp + I(hp^2) + wt + hp:wt, mtcars)
assay <- lm(density ~ conc + I(conc^2), dnase, weights = 1 / conc)
peak <- "-b1 / (2 * b2)"
values <- list(
  peak = delta(quadratic, peak),
  peak_hc3 = delta(quadratic, peak, vcovHC(quadratic, "HC3")),
  peak_hac = delta(quadratic, peak, NeweyWest(quadratic, 3, prewhite = FALSE)),
  peak_weighted_cluster = delta(assay, peak, vcovCL(assay, ~Run)),
  peak_cubic = delta(cubic, "(-b2 - sqrt(b2^2 - 3 * b1 * b3)) / (3 * b3)"),
  peak_group = delta(groups, "-(b2 + b4) / (2 * (b3 + b5))"),
  peak_log = delta(logs, "exp(-b1 / (2 * b2))"),
  peak_mixed = delta(mixed, "-b2 / b1"),
  peak_held = delta(held, "-(b1 + 3 * b4) / (2 * b2)"),
  inflection = delta(cubic, "-b2 / (3 * b3)"),
  inflection_log = delta(logs, "exp(1 - b1 / (2 * b2))"),
  slope = delta(cubic, "b1 + 20 * b2 + 300 * b3"),
  slope_log = delta(logs, "(b1 + 2 * b2 * log(10)) / 10"),
  curvature = delta(cubic, "2 * b2 + 60 * b3"),
  average_slope = delta(quadratic, sprintf("b1 + 2 * b2 * %.17g", mean(salaries$years))),
  difference = delta(quadratic, "10 * b1 + 300 * b2"),
  contrast = delta(groups, "b1 + 10 * b4 + 100 * b5"),
  contrast_slope = delta(groups, "b4 + 20 * b5"),
  integral = delta(quadratic, "30 * b0 + 450 * b1 + 9000 * b2"),
  integral_mixed = delta(mixed, "9 * b0 + 49.5 * b1 + (10 * log(10) - 9) * b2"),
  inverse = delta(assay, "(-b1 + sqrt(b1^2 - 4 * b2 * (b0 - 1))) / (2 * b2)")
)
writeLines(toJSON(values, digits = I(15), pretty = TRUE), "reference.json")
