# Writes rsm.json. Run in this folder with the rsm package installed: Rscript rsm.R
library(rsm)

json <- function(x) {
  if (is.list(x)) {
    paste0("{\n", paste0('"', names(x), '": ', sapply(x, json), collapse = ",\n"), "\n}")
  } else if (is.matrix(x)) {
    paste0("[", paste(apply(x, 1, json), collapse = ",\n  "), "]")
  } else {
    paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.15g", x)), collapse = ", "), "]")
  }
}

answers <- function(model) {
  found <- canonical(model, threshold = 0)
  at <- sapply(c("FO", "TWI", "PQ"), grep, names(coef(model)), simplify = FALSE)
  # rsm gives no standard errors for the point: take the delta method, by central differences.
  k <- length(model$b)
  point <- function(beta) {
    B <- matrix(0, k, k)
    B[lower.tri(B)] <- beta[at$TWI] / 2
    -solve(B + t(B) + diag(beta[at$PQ]), beta[at$FO]) / 2
  }
  beta <- coef(model)
  slopes <- sapply(seq_along(beta), function(j) {
    h <- 1e-5 * (seq_along(beta) == j)
    (point(beta + h) - point(beta - h)) / 2e-5
  })
  capture.output(path <- steepest(model, dist = c(0.5, 1, 2, 3)))
  list(
    coded = found$xs,
    natural = unlist(code2val(found$xs, codings(model))),
    coded_std_error = sqrt(diag(slopes %*% vcov(model) %*% t(slopes))),
    eigenvalues = found$eigen$values,
    axes = t(found$eigen$vectors),
    coefficients = coef(summary(model))[c(1, unlist(at)), ],
    anova = as.matrix(summary(model)$lof),
    path = as.matrix(path[names(model$b)])  # rsm rounds these to three decimals
  )
}

chem <- coded.data(read.csv("../../data/ChemReact.csv", stringsAsFactors = TRUE),
                   x1 ~ (Time - 85) / 5, x2 ~ (Temp - 175) / 5)
heli <- coded.data(transform(read.csv("../../data/heli.csv"), block = factor(block)),
                   x1 ~ (A - 12.4) / 0.6, x2 ~ (R - 2.52) / 0.26,
                   x3 ~ (W - 1.25) / 0.25, x4 ~ (L - 2) / 0.5)
writeLines(json(list(
  chem = answers(rsm(Yield ~ Block + SO(x1, x2), data = chem)),
  heli = answers(rsm(ave ~ block + SO(x1, x2, x3, x4), data = heli)),
  spread = answers(rsm(logSD ~ block + SO(x1, x2, x3, x4), data = heli))
)), "rsm.json")
