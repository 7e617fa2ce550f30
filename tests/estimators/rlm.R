# Writes rlm.csv. Run from this folder: Rscript rlm.R
source("../data/tables.R")

describe <- function(name, formula, weights = NULL) {
  d <- table_of(name)
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  if (name == "whiteside") d$Insul <- factor(as.character(d$Insul))  # in alphabetical order
  m <- MASS::rlm(as.formula(formula), d, weights = w, acc = 1e-12, maxit = 1000)
  stopifnot(m$converged)
  table <- summary(m)$coefficients
  data.frame(data = name, formula, weights = if (is.null(weights)) "" else weights, scale = m$s,
             term = rownames(table), estimate = table[, 1], std_error = table[, 2])
}

cases <- rbind(
  describe("phones", "calls ~ year"),
  describe("phones", "calls ~ year + I(year^2) + I(year^3)"),
  describe("stackloss", "stack.loss ~ Air.Flow + Water.Temp + Acid.Conc."),
  describe("whiteside", "Gas ~ Insul + Temp + I(Temp^2)", "1 / (Temp + 3)"),
  describe("mtcars", "mpg ~ wt + hp + wt:hp", "1 / disp"),
  describe("engel", "foodexp ~ income + I(income^2)"))
write.csv(cases, "rlm.csv", row.names = FALSE)
