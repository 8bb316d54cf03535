# Writes cox_figures.json: R's results on the first 90 complete rows of survival's lung data.
library(survival)
d <- head(na.omit(lung[c("time", "status", "age", "sex", "wt.loss", "ph.ecog")]), 90)
i <- seq_len(nrow(d))
d <- with(d, data.frame(
  time = ceiling(time / 30), status = status - 1, age, sex, loss = wt.loss, ecog = ph.ecog,
  entry = floor(time / 30 * (i %% 3) / 4), w = 1 + i %% 4 / 2, o = i %% 5 / 10))
shown <- seq(1, 90, 9)
json <- function(x) {
  if (!is.list(x)) return(paste0("[", paste(sprintf("%.13g", x), collapse = ","), "]"))
  paste0("{\n", paste0('"', names(x), '": ', sapply(x, json), collapse = ",\n"), "\n}")
}
figures <- list(data = d)
for (ties in c("efron", "breslow")) for (case in c("plain", "full")) {
  control <- coxph.control(eps = 1e-13, toler.chol = 1e-14)
  fit <- if (case == "plain") {
    coxph(Surv(time, status) ~ age + cbind(loss, ecog), d, ties = ties, control = control)
  } else {
    coxph(Surv(entry, time, status) ~ age + cbind(loss, ecog) + strata(sex) + offset(o), d,
          weights = w, robust = FALSE, ties = ties, control = control)
  }
  # survfit fails on an offset with strata, so the offset is folded into one fixed covariate.
  d$eta <- drop(with(d, cbind(age, loss, ecog)) %*% coef(fit)) + d$o
  held <- if (case == "plain") fit else coxph(
    Surv(entry, time, status) ~ eta + strata(sex), d,
    weights = w, robust = FALSE, ties = ties, init = 1, iter.max = 0)
  curve <- survfit(held, data.frame(age = 0, loss = 0, ecog = 0, eta = 0), se.fit = FALSE)
  figures[[paste(ties, case)]] <- list(
    coef = coef(fit), loglike = fit$loglik[2], cov = vcov(fit),
    martingale = resid(fit)[shown], deviance = resid(fit, "deviance")[shown],
    scores = resid(fit, "score", weighted = TRUE)[shown, ],
    hazard = summary(curve, times = c(0.5, 3, 10.5, 20), extend = TRUE)$cumhaz,
    zph = sapply(c("km", "rank", "identity", "log"), function(g) cox.zph(fit, g)$table[, 1]))
}
writeLines(json(figures), "cox_figures.json")
