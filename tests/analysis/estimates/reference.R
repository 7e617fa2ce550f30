# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(sandwich); library(jsonlite)})
# Coefficients are b0, b1, ... in R's order. Returns the estimate and its standard error.
delta <- function(model, text, vcov. = vcov(model)) {
  b <- setNames(coef(model), paste0("b", seq_along(coef(model)) - 1))
  dimnames(vcov.) <- list(names(b), names(b))
  unname(unlist(deltaMethod(b, text, vcov. = vcov.)[1:2]))
}
# The mean prediction with some columns set, and its standard error.
margin <- function(model, data, set, vcov. = vcov(model), w = rep(1, nrow(data))) {
  for (name in names(set)) data[[name]][] <- set[[name]]
  X <- model.matrix(delete.response(terms(model)), data)
  eta <- predict(model, data)
  gradient <- colSums(X * family(model)$mu.eta(eta) * w) / sum(w)
  c(weighted.mean(family(model)$linkinv(eta), w), sqrt(gradient %*% vcov. %*% gradient))
}
slid <- na.omit(carData::SLID)
wages <- lm(log(wages) ~ (age + I(age^2)) * education + sex, slid)  # b5, b6 are the products
hc1 <- vcovHC(wages, "HC1")
peak <- function(school) sprintf("(-(b1 + %d * b5) / (2 * (b2 + %d * b6)))", school, school)
tongues <- lm(log(wages) ~ (age + I(age^2)) * language + education, slid, weights = 1 / age)
french <- "b1 / (2 * b2) - (b1 + b6) / (2 * (b2 + b8))"
other <- "b1 / (2 * b2) - (b1 + b7) / (2 * (b2 + b9))"
joint <- local({
  b <- as.list(setNames(coef(tongues), paste0("b", 0:9)))
  parts <- lapply(c(french, other), function(text) eval(deriv(str2lang(text), names(b)), b))
  G <- do.call(rbind, lapply(parts, attr, "gradient"))
  gaps <- sapply(parts, c)
  F <- c(gaps %*% solve(G %*% vcov(tongues) %*% t(G), gaps)) / 2
  c(F, pf(F, 2, df.residual(tongues), lower.tail = FALSE))
})
cubic <- lm(log(wages) ~ (age + I(age^2) + I(age^3)) * education, slid)
root <- sprintf("(-%2$s - sqrt(%2$s^2 - 3 * %1$s * %3$s)) / (3 * %3$s)",
                "(b1 + z * b5)", "(b2 + z * b6)", "(b3 + z * b7)")
moving <- paste(deparse(do.call(substitute, list(D(str2lang(root), "z"), list(z = 12)))), collapse = "")
davis <- transform(na.omit(carData::Davis[-12, ]), a = weight - 65, r = repwt - 65)
rsa <- lm(height ~ a + r + I(a^2) + I(a * r) + I(r^2), davis)
tight <- glm.control(1e-14, 100)
mroz <- transform(carData::Mroz, works = as.numeric(lfp == "yes"))
logit <- glm(works ~ (age + I(age^2)) * wc + k5 + inc, binomial, mroz, control = tight)
ornstein <- carData::Ornstein
counts <- glm(interlocks ~ log(assets) + I(log(assets)^2) + nation, poisson, ornstein, control = tight)
values <- list(
  peak_gap = delta(wages, paste(peak(16), "-", peak(10)), hc1),
  peak_slope = delta(wages, "(b1 * b6 - b2 * b5) / (2 * (b2 + 12 * b6)^2)", hc1),
  percent = delta(wages, "100 * (exp(b4) - 1)", hc1),
  waves = delta(wages, "atan(b4 / b3) + sqrt(b0) * log(b4) - b0^b4", hc1),
  french = delta(tongues, french), other = delta(tongues, other), joint = joint,
  cubic_slope = delta(cubic, moving),
  a1 = delta(rsa, "b1 + b2"), a2 = delta(rsa, "b3 + b4 + b5"), a3 = delta(rsa, "b1 - b2"),
  a4 = delta(rsa, "b3 - b4 + b5"), a5 = delta(rsa, "b3 - b5"),
  margin = margin(wages, slid, list(age = 30), hc1),
  margin_weighted = margin(tongues, slid, list(age = 30), w = 1 / slid$age),
  logit_peak = delta(logit, "-b1 / (2 * b2)"),
  logit_gap = delta(logit, "b1 / (2 * b2) - (b1 + b6) / (2 * (b2 + b7))"),
  logit_margin = margin(logit, mroz, list(age = 45)),
  logit_margin_college = margin(logit, mroz, list(age = 45, wc = "yes")),
  poisson_margin = margin(counts, ornstein, list(assets = 5000))
)
writeLines(toJSON(values, digits = I(15), pretty = TRUE), "reference.json")
