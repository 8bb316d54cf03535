# Rscript peers.R WORK FILE NAMES... prints the seconds that WORK takes on FILE's columns of doubles.
suppressMessages({library(splines); library(survival); library(segmented); library(survey)})
given <- commandArgs(TRUE)
columns <- given[-(1:2)]
values <- readBin(given[2], "double", file.size(given[2]) / 8)
d <- setNames(as.data.frame(matrix(values, ncol = length(columns))), columns)

# The steps of report(): the two tests, the turn and the slopes beside it, ratios, and rivals.
survey_report <- function() {
  design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d)
  fitted <- function(formula) svyglm(formula, design, family = quasibinomial())
  basis <- ns(d$x, 3)
  spline <- fitted(dead ~ ns(x, 3) + z)
  line <- fitted(dead ~ x + z)
  grid <- seq(min(d$x), max(d$x), length.out = 200)
  turn <- grid[which.min(predict(basis, grid) %*% coef(spline)[2:4])]
  design <- update(design, left = pmin(x - turn, 0), right = pmax(x - turn, 0), past = x > turn)
  rows <- predict(basis, quantile(d$x, c(0.05, 0.25, 0.5, 0.75, 0.95)))
  ratios <- lapply(c(1, 2, 4, 5), function(i) unname(c(0, rows[i, ] - rows[3, ], 0)))
  list(
    regTermTest(spline, ~ ns(x, 3)),
    anova(line, spline, method = "Wald"),
    summary(fitted(dead ~ left + right + past + z)),
    exp(confint(svycontrast(spline, ratios))),
    AIC(line, fitted(dead ~ x + I(x^2) + z), spline)
  )
}

works <- list(
  cox = function() vcov(coxph(Surv(years, event) ~ ns(x, 3) + z, d)),
  segmented = function() vcov(segmented(glm(dead ~ x + z, binomial, d), ~x)),
  survey = survey_report
)
set.seed(0)
times <- c()
while (sum(times) < 1) times <- c(times, system.time(works[[given[1]]]())[["elapsed"]])
cat(min(times))
