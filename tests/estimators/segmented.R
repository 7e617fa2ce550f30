# Writes segmented.csv. Run from this folder: Rscript segmented.R
source("../data/tables.R")
library(segmented)

describe <- function(name, model, x, start, family = "", weights = "") {
  d <- switch(name, airquality = na.omit(airquality[c("Ozone", "Temp", "Wind")]),
              menarche = MASS::menarche, table_of(name))
  d$w <- if (weights == "") 1 else eval(parse(text = weights), d)
  d <<- d  # segmented evaluates the call anew, in the global environment
  call <- if (family == "") sprintf("lm(%s, data = d, weights = w)", model)
          else sprintf("glm(%s, family = %s, data = d, weights = w, epsilon = 1e-13)", model, family)
  plain <<- eval(str2lang(call), globalenv())
  control <<- seg.control(tol = 1e-12, it.max = 200, n.boot = if (family == "") 30 else 0, seed = 1)
  call <- sprintf("segmented(plain, ~%s, psi = %s, control = control)", x, deparse(start))
  m <- eval(str2lang(call), globalenv())
  table <- summary(m)$Ttable[, 1:2]
  table <- rbind(table[!startsWith(rownames(table), "psi"), ], m$psi[, 2:3, drop = FALSE])
  data.frame(data = name, model, x, breaks = length(start), family, weights, deviance = deviance(m),
             df = df.residual(m), term = rownames(table), estimate = table[, 1], std_error = table[, 2])
}

write.csv(rbind(
  describe("salaries", "salary ~ discipline + years", "years", 20),
  describe("airquality", "Ozone ~ Wind + Temp", "Temp", 75),
  describe("mtcars", "mpg ~ disp", "disp", 150, weights = "1 / wt"),
  describe("DNase", "density ~ conc", "conc", c(1, 5)),
  describe("co2", "co2 ~ week", "week", c(391, 967.9)),
  describe("menarche", "I(Menarche / Total) ~ Age", "Age", 11.4, "binomial", "Total"),
  describe("airquality", "Ozone ~ Wind + Temp", "Temp", 85, "quasipoisson")
), "segmented.csv", row.names = FALSE)
