# Writes resistant.csv. Run from this folder: Rscript resistant.R
source("../data/tables.R")
set.seed(1)

# MM by robustbase if `q` is missing, and otherwise that quantile by quantreg.
describe <- function(name, formula, q = NA, weights = "") {
  d <- switch(name, starsCYG = robustbase::starsCYG, Davis = carData::Davis, table_of(name))
  d$w <- if (weights == "") 1 else eval(parse(text = weights), d)
  if (name == "whiteside") d$Insul <- factor(as.character(d$Insul))  # in alphabetical order
  if (is.na(q)) {
    control <- robustbase::lmrob.control(cov = ".vcov.w", nResample = 5000, refine.tol = 1e-10,
                                         rel.tol = 1e-11, k.max = 5000, max.it = 5000)
    m <- robustbase::lmrob(as.formula(formula), d, weights = w, control = control)
    stopifnot(m$converged)
    table <- summary(m)$coefficients
  } else {  # rq's weights multiply the residuals, and so are the roots of inverse variances
    m <- quantreg::rq(as.formula(formula), q, d, weights = sqrt(w))
    table <- summary(m, se = "nid")$coefficients
  }
  data.frame(data = name, formula, q, weights, scale = if (is.na(q)) m$scale else NA,
             term = rownames(table), estimate = table[, 1], std_error = table[, 2])
}

cases <- rbind(
  describe("phones", "calls ~ year"),
  describe("starsCYG", "log.light ~ log.Te"),
  describe("Davis", "weight ~ sex + height + I(height^2)"),
  describe("stackloss", "stack.loss ~ Air.Flow + Water.Temp + Acid.Conc."),
  describe("whiteside", "Gas ~ Insul + Temp + I(Temp^2)", weights = "1 / (Temp + 3)"),
  describe("mtcars", "mpg ~ wt + hp + wt:hp", weights = "1 / disp"),
  describe("engel", "foodexp ~ income + I(income^2)"),
  describe("co2", "co2 ~ week + I(week^2)"),
  describe("engel", "foodexp ~ income + I(income^2)", 0.9),
  describe("engel", "foodexp ~ income", 0.25, "1 / income^2"),
  describe("mtcars", "mpg ~ wt + hp", 0.5),
  describe("salaries", "salary ~ discipline + years + I(years^2)", 0.7),
  describe("co2", "co2 ~ week + I(week^2) + I(week^3)", 0.05))
write.csv(cases, "resistant.csv", row.names = FALSE, na = "")
