# The models of cases.py, stated again for R.

two_real <- function(table, ...) curve(table, "y", real = c(~x1, ~x2), ...)
real_and_imag <- function(table, ...) curve(table, "y", real = c(~x1), imag = c(~x2), ...)
dbp_on_age <- function(...) {
  curve("nhefs", "dbp", real = c(~1), imag = c(~age), profile = TRUE, vertex = "imag1", ...)
}
strength <- function(...) curve("concrete", "compressive_strength", ...)

list(
  "example 1, OLS" = line("example1", y ~ x1 + x2),
  "example 1, correlation 0" = two_real("example1", corr = 0),
  "example 1, correlation 0.2" = two_real("example1", corr = 0.2),
  "example 1, correlation 0.9" = two_real("example1", corr = 0.9),
  "example 1, correlation 1" = two_real("example1", corr = 1),
  "example 1, correlation estimated" = two_real("example1"),
  "example 1, imaginary axis" = real_and_imag("example1"),
  "example 2, OLS" = line("example2", y ~ x1 + x2),
  "example 2, correlation 0" = two_real("example2", corr = 0),
  "example 2, correlation 0.5" = two_real("example2", corr = 0.5),
  "example 2, correlation 0.9" = two_real("example2", corr = 0.9),
  "example 2, correlation estimated" = two_real("example2"),
  "example 2, imaginary axis" = real_and_imag("example2"),
  "noisy example 1" = real_and_imag("noisy1", profile = TRUE),
  "noisy example 2" = real_and_imag("noisy2", profile = TRUE, vertex = "imag1"),
  "two correlated axes" = curve("simulated", "two", real = c(~x1, ~x2), profile = TRUE),
  "three real axes" = curve("simulated", "three", real = c(~x1, ~x2, ~x3)),
  "two imaginary axes" = curve("simulated", "dome", real = c(~1), imag = c(~x1, ~x2)),
  "three mixed axes" = curve("simulated", "mixed", real = c(~x1, ~x2), imag = c(~x3)),
  "factor on an axis" = curve("simulated", "grouped", real = c(~ x1 + group), imag = c(~x2)),
  "outer intercept" =
    curve("simulated", "shifted", real = c(~1, ~x1), covariates = ~x2, intercept = TRUE,
          profile = TRUE, vertex = "real2"),
  # R's profile steps to a negative radicand, and fails, on this fit and on the wages.
  "concrete, imaginary axis" = strength(real = c(~cement), imag = c(~age)),
  "concrete, real axes" = strength(real = c(~cement, ~age)),
  "NHEFS" = dbp_on_age(),
  "NHEFS, covariates" = dbp_on_age(covariates = ~ sex + wt71),
  "NHEFS, weighted" = dbp_on_age(covariates = ~ sex + wt71, weighted = TRUE),
  "NHEFS, weighted OLS" = line("nhefs", dbp ~ sex + age + wt71, weighted = TRUE),
  "wages" = curve("wages", "wage", real = c(~educ), imag = c(~exper)),
  "cars" = curve("cars", "mpg", real = c(~1, ~horsepower), profile = TRUE, vertex = "real2")
)
