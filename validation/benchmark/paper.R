# Usage: Rscript paper.R EXAMPLE.csv ... Prints the least time, in seconds, for the paper's analysis
# of all the examples: MDVLM at 11 correlations and MDVLM-IA, each by Nelder-Mead with its Hessian.

analyse <- function(data) {
  y <- data$y
  x1 <- data$x1
  x2 <- data$x2
  ols <- coef(lm(y ~ x1 + x2))
  cost <- function(p, r, sign) {
    a <- p[1] + p[2] * x1
    b <- p[3] + p[4] * x2
    f <- a * a + sign * b * b + 2 * r * a * b
    if (min(f) < 0) 1e10 else sum((y - sqrt(f))^2)
  }
  start <- unname(c(ols[1] / 2, ols[2], ols[1] / 2, ols[3]))
  for (r in 0:10 / 10) optim(start, cost, r = r, sign = 1, hessian = TRUE)
  optim(c(0.5, 1.1, 0.1, 0.1), cost, r = 0, sign = -1, hessian = TRUE)
}

examples <- lapply(commandArgs(trailingOnly = TRUE), read.csv)
cat(min(replicate(10, system.time(for (i in 1:3) lapply(examples, analyse))[["elapsed"]] / 3)))
