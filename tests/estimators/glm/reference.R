# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(sandwich); library(lmtest); library(jsonlite)})
tight <- glm.control(epsilon = 1e-15, maxit = 500)

# Three nested models, of which the last is quadratic or more in `x`.
describe <- function(package, name, family, left, terms, x, weights = NULL, cluster = NULL) {
  data(list = name, package = package, envir = environment())
  d <- na.omit(as.data.frame(get(name)))
  for (column in names(d)) if (is.factor(d[[column]])) d[[column]] <- factor(as.character(d[[column]]))
  d$w <- if (is.null(weights)) 1 else d[[weights]]
  formulas <- paste(left, "~", terms)
  fitted <- function(formula) {  # again, since glm keeps the weights of its last step but one
    m <- glm(as.formula(formula), family, d, weights = w, control = tight)
    for (again in 1:20) m <- glm(as.formula(formula), family, d, weights = w, start = coef(m), control = tight)
    m
  }
  models <- lapply(formulas, fitted)
  m <- models[[3]]
  known <- family$family %in% c("binomial", "poisson")
  covs <- list(classical = vcov, HAC = function(m) NeweyWest(m, lag = 3, prewhite = FALSE))
  for (type in paste0("HC", 0:3)) covs[[type]] <- local({own <- type; function(m) vcovHC(m, own)})
  if (!is.null(cluster)) covs$cluster <- function(m) vcovCL(m, d[[cluster]], type = "HC1")
  tests <- do.call(anova, c(models, test = if (known) "Chisq" else "F"))
  new <- d[c(2, 9, 17), ]
  link <- predict(m, new, se.fit = TRUE)
  critical <- if (known) qnorm(0.95) else qt(0.95, df.residual(m))
  limits <- sapply(c(-1, 1), function(side) family$linkinv(link$fit + side * critical * link$se.fit))
  b <- setNames(coef(m), paste0("b", seq_along(coef(m))))
  at <- match(c(x, sprintf("I(%s^2)", x)), names(coef(m)))
  peak <- deltaMethod(b, sprintf("-b%d / (2 * b%d)", at[1], at[2]), vcov. = unname(vcov(m)))
  list(
    package = package, data = name, family = family$family, link = family$link, formulas = formulas,
    x = x, weights = weights, cluster = cluster, params = as.list(coef(m)),
    p_values = as.list(summary(m)$coefficients[, 4]), deviance = deviance(m),
    dispersion = summary(m)$dispersion, llf = as.numeric(logLik(m)), aic = AIC(m),
    anova = list(deviance = tests$Deviance[-1], p_value = tests[[ncol(tests)]][-1]),
    square = as.list(Anova(m, test.statistic = if (known) "LR" else "F")[sprintf("I(%s^2)", x), ]),
    fit = unname(predict(m, new, type = "response")), limits = unname(t(apply(limits, 1, sort))),
    std_error = unname(predict(m, new, type = "response", se.fit = TRUE)$se.fit),
    peak = c(peak$Estimate, peak$SE),
    covs = lapply(covs, function(V) list(
      bse = as.list(sqrt(diag(V(m)))),
      wald = sapply(2:3, function(k) {
        added <- setdiff(names(coef(models[[k]])), names(coef(models[[k - 1]])))
        own <- coef(models[[k]])[added]
        drop(own %*% solve(V(models[[k]])[added, added], own)) / length(added)
      }))))
}

grown <- function(base, x) c(base, paste(base, "+", x), sprintf("%s + %s + I(%s^2)", base, x, x))
births <- function(family) describe("MASS", "birthwt", family, "low", grown("smoke", "age"), "age", cluster = "lwt")
girls <- function(family) describe("MASS", "menarche", family, "cbind(Menarche, Total - Menarche)", grown("1", "Age"), "Age")
seizures <- function(family) describe("MASS", "epil", family, "y", grown("trt + offset(log(base))", "age"), "age", cluster = "subject")
ozone <- function(family) describe("datasets", "airquality", family, "Ozone", grown("Temp", "Wind"), "Wind", cluster = "Day")
cases <- list(
  births(binomial()), births(binomial("probit")), births(binomial("cloglog")), births(binomial("cauchit")),
  girls(binomial()), girls(quasibinomial()), girls(binomial("probit")),
  describe("carData", "Mroz", binomial(), "lfp", grown("wc + k5", "inc"), "inc", cluster = "age"),
  describe("MASS", "menarche", binomial(), "I(Menarche / Total)", grown("1", "Age"), "Age", "Total"),
  seizures(poisson()), seizures(quasipoisson()),
  describe("carData", "Ornstein", poisson(), "interlocks", grown("nation", "sqrt(assets)"), "sqrt(assets)", cluster = "sector"),
  describe("MASS", "epil", poisson("sqrt"), "y", grown("base", "age"), "age", "period"),
  ozone(Gamma("log")), ozone(Gamma("inverse")), ozone(inverse.gaussian("log")), ozone(gaussian("log")))

dose <- function(link) {
  m <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial(link), MASS::menarche, control = tight)
  for (again in 1:20) m <- update(m, start = coef(m))
  found <- MASS::dose.p(m, p = c(0.5, 0.9))
  list(estimate = as.numeric(found), std_error = as.numeric(attr(found, "SE")))
}
doses <- lapply(setNames(nm = c("logit", "probit", "cloglog")), dose)
writeLines(toJSON(list(cases = cases, doses = doses), digits = I(15), auto_unbox = TRUE, null = "null", na = "null"), "reference.json")
