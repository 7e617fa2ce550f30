# Writes reference.json. Run from this folder: Rscript reference.R
suppressMessages({library(car); library(sandwich); library(lmtest); library(jsonlite)})
source("../data/tables.R")

describe <- function(name, small, large, weights = NULL, cluster = NULL, hypothesis) {
  d <- table_of(name)
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  m0 <- lm(as.formula(small), d, weights = w)
  m <- lm(as.formula(large), d, weights = w)
  new <- d[c(2, 9, 17), ]
  covs <- list(classical = vcov(m), HAC = NeweyWest(m, lag = 3, prewhite = FALSE))
  for (type in paste0("HC", 0:3)) covs[[type]] <- vcovHC(m, type)
  if (!is.null(cluster)) covs$cluster <- vcovCL(m, d[[cluster]])
  X <- model.matrix(m)[c(2, 9, 17), ]
  list(
    data = name, small = small, large = large, weights = weights, cluster = cluster,
    hypothesis = hypothesis, params = as.list(coef(m)), sigma = sigma(m),
    rsquared = summary(m)$r.squared, rsquared_adj = summary(m)$adj.r.squared,
    fvalue = summary(m)$fstatistic[[1]], llf = as.numeric(logLik(m)), aic = AIC(m), bic = BIC(m),
    anova = as.list(anova(m0, m)[2, c("RSS", "Sum of Sq", "F", "Pr(>F)")]),
    confidence = unname(predict(m, new, interval = "confidence", level = 0.9)),
    prediction = unname(predict(m, new, interval = "prediction", level = 0.9, weights = new$w)),
    covs = lapply(setNames(nm = names(covs)), function(kind) {
      V <- covs[[kind]]
      df <- if (kind == "cluster") length(unique(d[[cluster]])) - 1 else df.residual(m)
      list(
        df = df, bse = as.list(sqrt(diag(V))), pvalues = as.list(coeftest(m, V, df = df)[, 4]),
        wald = waldtest(m0, m, vcov = V)$F[2], fit_errors = unname(sqrt(rowSums(X %*% V * X))),
        hypothesis = linearHypothesis(m, hypothesis, vcov. = V)$F[2]
      )
    })
  )
}

cases <- list(
  cars = describe("cars", "dist ~ speed", "dist ~ speed + I(speed^2)", hypothesis = "speed = 1"),
  cars_weighted = describe("cars", "dist ~ 0 + speed", "dist ~ 0 + speed + I(speed^2)",
    weights = "1/speed", cluster = "speed", hypothesis = "speed - 2*I(speed^2) = 1"),
  mtcars = describe("mtcars", "mpg ~ wt + hp", "mpg ~ wt + hp + I(wt^2) + wt:hp",
    cluster = "carb", hypothesis = c("hp = 0", "wt + I(wt^2) = -3")),
  DNase = describe("DNase", "density ~ conc", "density ~ conc + I(conc^2) + I(conc^3)",
    weights = "1/conc", cluster = "Run", hypothesis = "I(conc^2) = 0"),
  nile = describe("nile", "volume ~ I(year - 1900)",
    "volume ~ I(year - 1900) + I((year - 1900)^2) + I((year - 1900)^3)",
    hypothesis = "I((year - 1900)^2) = 0.1"),
  engel = describe("engel", "log(foodexp) ~ log(income)",
    "log(foodexp) ~ log(income) + I(log(income)^2)", weights = "1/sqrt(income)",
    hypothesis = "log(income) = 1"),
  co2 = describe("co2", "co2 ~ week", "co2 ~ week + I(week^2)", hypothesis = "week = 0.016")
)

m <- table_of("mtcars"); m$cyl <- factor(m$cyl)
crossed <- lm(mpg ~ cyl * wt + hp, m)
terms_of <- function(a) as.list(setNames(a$F, rownames(a))[rownames(a) != "Residuals"])
cars <- table_of("cars")
ladder <- lapply(0:3, function(k) lm(reformulate(c("1", sprintf("I(speed^%d)", seq_len(k))), "dist"), cars))
robust <- function(fit) vcovHC(fit, "HC3")
lack <- function(w) {
  cars$w <- w
  as.list(anova(lm(dist ~ speed, cars, weights = w), lm(dist ~ factor(speed), cars, weights = w))[2, ])
}
write_json(list(
  cases = cases,
  type2 = terms_of(Anova(crossed)), type2_hc3 = terms_of(Anova(crossed, white.adjust = "hc3")),
  degrees = as.list(do.call(anova, ladder)[-1, ]),
  degrees_hc3 = sapply(1:3, function(k) waldtest(ladder[[k]], ladder[[k + 1]],
    vcov = robust(ladder[[k + 1]]))$F[2]),
  lack_of_fit = lack(1), lack_of_fit_weighted = lack(1 / cars$speed)
), "reference.json", digits = NA, auto_unbox = TRUE, null = "null", pretty = 1)
