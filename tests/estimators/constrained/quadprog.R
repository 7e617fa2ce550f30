# Writes quadprog.csv. Run from this folder: Rscript quadprog.R
setwd("..")  # where table_of looks for its files from
source("../data/tables.R")

# Each group has its own polynomial. A shape is imposed at 20,001 points, which stand in for them all.
describe <- function(name, y, x, degree, shapes = "", through = "", weights = "", by = "", f = "") {
  d <- table_of(name)
  inner <- if (f == "") identity else match.fun(f)
  ends <- range(inner(d[[x]]))
  powers <- function(at, order = 0) {
    t <- (2 * inner(at) - sum(ends)) / diff(ends)
    outer(t, 0:degree, function(t, k) choose(k, order) * factorial(order) * t^pmax(k - order, 0)) *
      (2 / diff(ends))^order
  }
  rows <- NULL
  values <- NULL
  for (point in strsplit(strsplit(through, ";")[[1]], " ")) {  # x, y and order
    point <- as.numeric(point)
    rows <- rbind(rows, powers(point[1], point[3]))
    values <- c(values, point[2])
  }
  grid <- seq(min(d[[x]]), max(d[[x]]), length.out = 20001)
  for (shape in strsplit(shapes, " ")[[1]]) {
    bend <- powers(grid, 2) - if (f == "log") powers(grid, 1) else 0
    rows <- rbind(rows, switch(shape, positive = powers(grid), increasing = powers(grid, 1),
                               decreasing = -powers(grid, 1), convex = bend, concave = -bend))
  }
  lengths <- sqrt(rowSums(rows^2))
  least <- c(values, rep(0, nrow(rows) - length(values))) / lengths
  at <- seq(min(d[[x]]), max(d[[x]]), length.out = degree + 1)
  groups <- if (by == "") list(all = d) else split(d, as.character(d[[by]]))
  do.call(rbind, lapply(names(groups), function(group) {
    own <- groups[[group]]
    w <- if (weights == "") 1 else eval(parse(text = weights), own)
    X <- powers(own[[x]]) * sqrt(w / mean(w))
    b <- quadprog::solve.QP(crossprod(X), crossprod(X, own[[y]] * sqrt(w / mean(w))),
                            t(rows / lengths), least, length(values))$solution
    data.frame(data = name, y, x, degree, shapes, through, weights, by, f, group, at,
               value = drop(powers(at) %*% b))
  }))
}

cases <- rbind(
  describe("cars", "dist", "speed", 3, through = "0 0 0;0 1 1"),
  describe("cars", "dist", "speed", 6, "increasing"),
  describe("cars", "dist", "speed", 5, "convex", "0 0 0", "1 / speed"),
  describe("DNase", "density", "conc", 5, "increasing concave"),
  describe("DNase", "density", "conc", 4, "concave", f = "log"),
  describe("engel", "foodexp", "income", 4, "increasing", weights = "1 / income^2"),
  describe("mtcars", "mpg", "hp", 5, "decreasing convex"),
  describe("nile", "volume", "year", 6, "decreasing"),
  describe("phones", "calls", "year", 5, "positive"),
  describe("whiteside", "Gas", "Temp", 5, "decreasing", by = "Insul"),
  describe("salaries", "salary", "years", 3, "increasing", by = "discipline"))
write.csv(cases, "constrained/quadprog.csv", row.names = FALSE)
