# Writes imputed.csv and mice_figures.csv: three imputations of survival's lung data, and mice's pool.
library(mice)
library(survival)
d <- with(head(lung, 70), data.frame(time, status = status - 1, age, sex, cal = meal.cal, loss = wt.loss))
imputed <- mice(d, m = 3, seed = 1, printFlag = FALSE)
write.csv(complete(imputed, "long")[-2], "imputed.csv", row.names = FALSE, quote = FALSE)
tight <- glm.control(epsilon = 1e-14)
fits <- list(
  lm = with(imputed, lm(time ~ age + cal + loss)),
  binomial = with(imputed, glm(status ~ age + cal + loss, binomial, control = tight)),
  poisson = with(imputed, glm(time ~ age + cal + loss, poisson, control = tight)),
  cox = with(imputed, coxph(Surv(time, status) ~ age + cal + loss, eps = 1e-11)))
rows <- lapply(names(fits), function(model) {
  pooled <- pool(fits[[model]])
  s <- summary(pooled, conf.int = TRUE)
  data.frame(model, params = s$estimate, bse = s$std.error, df = s$df, pvalues = s$p.value,
             fmi = pooled$pooled$fmi, lower = s[["2.5 %"]], upper = s[["97.5 %"]])
})
write.csv(do.call(rbind, rows), "mice_figures.csv", row.names = FALSE, quote = FALSE)
