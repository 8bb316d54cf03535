# The models of families.py, stated again for R.

library(survival)
suppressPackageStartupMessages(library(survey))

precise <- glm.control(epsilon = 1e-14, maxit = 100)
errors_of <- function(...) lapply(list(...), function(covariance) unname(sqrt(diag(covariance))))
estimates <- function(fit) {
  list(names = sub("(Intercept)", "Intercept", names(coef(fit)), fixed = TRUE),
       params = unname(coef(fit)))
}

# R's sandwich has the expected information as its bread, which is ours under a canonical link.
generalised <- function(table, formula, family, canonical = FALSE) {
  data <- read_table(table)
  fit <- glm(formula, family, data, control = precise)
  fit <- update(fit, start = coef(fit))  # the errors use the weights of the last step but one
  errors <- errors_of(model = vcov(fit))
  if (canonical) errors <- c(errors, errors_of(HC0 = sandwich(fit)))
  # R's Gamma likelihood rests on another estimate of the dispersion than statsmodels' does.
  c(estimates(fit), list(deviance = deviance(fit), errors = errors),
    if (family$family != "Gamma") list(llf = c(logLik(fit))))
}

hazards <- function(table, formula, ties = "efron", weighted = FALSE) {
  data <- read_table(table)
  data$w <- if (weighted) data$weight else 1
  environment(formula) <- environment()
  fit <- coxph(formula, data, weights = w, ties = ties, robust = FALSE, model = TRUE,
               control = coxph.control(1e-11))
  sandwiched <- function(groups) crossprod(residuals(fit, "dfbeta", groups, weighted = TRUE))
  errors <- errors_of(model = vcov(fit), HC0 = sandwiched(seq_len(nrow(data))),
                      cluster = sandwiched(data$site))
  c(estimates(fit), list(llf = fit$loglik[2], errors = errors,
                         proportionality = unname(cox.zph(fit)$table[, "chisq"])))
}

# regTermTest fails on svycoxph in survey 4.1, so its steps are taken here.
cox_lrt <- function(fit, dropped) {
  at <- match(all.vars(dropped), names(coef(fit)))
  smaller <- update(fit, reformulate(names(coef(fit))[-at], "."))
  chisq <- 2 * (fit$ll[2] - smaller$ll[2])
  lambda <- eigen(solve(fit$naive.var[at, at], vcov(fit)[at, at]))$values
  p <- pFsum(chisq, rep(1, length(at)), lambda, fit$degf.resid, lower.tail = FALSE)
  list(chisq = chisq, lambda = lambda, p = p)
}

# The weights have a mean of 1 on the domain, whose incomplete rows are left out beforehand.
surveyed <- function(table, formula, dropped, family = NULL, clustered = TRUE) {
  data <- read_table(table)
  whole <- if (clustered) {
    svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = data)
  } else {
    svydesign(~1, weights = ~weight, data = data[data$domain == 1, ])
  }
  domain <- subset(whole, domain == 1)
  fit <- eval(if (is.null(family)) {
    bquote(svycoxph(.(formula), domain, control = coxph.control(1e-11)))
  } else {
    bquote(svyglm(.(formula), domain, family = .(family), control = precise))
  })
  assign("domain", domain, envir = globalenv())  # regTermTest refits from the call
  test <- if (is.null(family)) cox_lrt(fit, dropped) else regTermTest(fit, dropped, method = "LRT")
  c(estimates(fit), list(nested = c(c(test$chisq) / mean(test$lambda), test$p)),
    if (clustered) list(errors = errors_of(survey = vcov(fit))),
    if (!is.null(family) && grepl("quasi", family$family)) list(aic = unname(AIC(fit)[1:2])))
}

# `eta` is an expression in x, z and the parameters `start`. `pull(eta)` gives half the deviance,
# and its derivative in each row's eta.
with_axes <- function(data, eta, start, pull, dispersion = function(eta) 1) {
  data$z <- data$z - mean(data$z)
  symbols <- paste0("p", seq_along(start))
  linearised <- deriv(eta, symbols)
  at <- function(p) suppressWarnings(eval(linearised, c(data, setNames(as.list(p), symbols))))
  loss <- function(p) if (all(is.finite(at(p)))) pull(c(at(p)))$loss else Inf
  gradient <- function(p) drop(pull(c(at(p)))$slope %*% attr(at(p), "gradient"))
  hessian <- function(p) optimHess(p, loss, gradient, control = list(ndeps = 1e-5 * abs(p)))
  params <- optim(unname(start), loss, gradient, method = "BFGS",
                  control = list(reltol = 1e-15, maxit = 2000))$par
  for (step in 1:3) params <- params - solve(hessian(params), gradient(params))
  list(names = names(start), params = params, deviance = 2 * loss(params),
       errors = errors_of(Hessian = dispersion(c(at(params))) * solve(hessian(params))))
}

glm_curve <- function(outcome, family, eta, start) {
  data <- read_table("curves")
  y <- data[[outcome]]
  pull <- function(eta) {
    mean <- family$linkinv(eta)
    list(loss = sum(family$dev.resids(y, mean, 1)) / 2,
         slope = (mean - y) * family$mu.eta(eta) / family$variance(mean))
  }
  pearson <- function(eta) {
    mean <- family$linkinv(eta)
    sum((y - mean)^2 / family$variance(mean)) / (length(y) - length(start))
  }
  with_axes(data, eta, start, pull, if (family$family == "Gamma") pearson else function(eta) 1)
}

cox_curve <- function(eta, start) {
  data <- read_table("curves")
  pull <- function(eta) {
    eta <- eta - mean(eta)
    if (max(abs(eta)) > 30) return(list(loss = Inf))
    fit <- coxph(Surv(time, status) ~ offset(eta), data)
    list(loss = -fit$loglik, slope = -residuals(fit))
  }
  with_axes(data, eta, start, pull)
}

# The starts put a bend of width 1 at the middle of x's range.
cup <- c(real1.Intercept = 1, real2.Intercept = -5, real2.x = 1, z = 0.1)
cap <- c(imag1.Intercept = 1, imag2.Intercept = -5, imag2.x = 1, z = 0.1)
arch <- c(real1.Intercept = 6, imag1.Intercept = -5, imag1.x = 1, z = 0.1)
u_curve <- quote(sqrt(p1^2 + (p2 + p3 * x)^2) + p4 * z)
died <- death ~ age + sex + wt71
lung <- Surv(time, dead) ~ age + sex + ecog
sleep <- depressed ~ sleep + sleep2 + age + male

list(
  "logit" = generalised("deaths", died, binomial(), canonical = TRUE),
  "probit" = generalised("deaths", died, binomial("probit")),
  "cloglog" = generalised("deaths", died, binomial("cloglog")),
  "trials" = generalised("esoph", cbind(ncases, ncontrols) ~ age + alcohol, binomial(), TRUE),
  "Poisson, offset" =
    generalised("claims", Claims ~ District + offset(log(Holders)), poisson(), TRUE),
  "Gamma" = generalised("wages", wage ~ educ + exper, Gamma(), TRUE),
  "Gamma, log" = generalised("wages", wage ~ educ + exper, Gamma("log")),
  "Cox, Efron" = hazards("lung", lung),
  "Cox, Breslow" = hazards("lung", lung, "breslow"),
  "Cox, strata" = hazards("lung", Surv(time, dead) ~ age + ecog + strata(sex)),
  "Cox, entry" = hazards("lung", Surv(entry, time, dead) ~ age + sex + ecog),
  "Cox, weights" = hazards("lung", lung, weighted = TRUE),
  "survey, logit" = surveyed("nhanes", sleep, ~ sleep + sleep2, quasibinomial()),
  "survey, Poisson" = surveyed("nhanes", update(sleep, bad_days ~ .), ~sleep2, quasipoisson()),
  "survey, Gaussian" = surveyed("nhanes", update(sleep, bmi ~ .), ~ sleep2 + age, gaussian()),
  "sampling weights, logit" = surveyed("nhanes", sleep, ~ age + male, quasibinomial(), FALSE),
  "survey, Cox" = surveyed("lung", lung, ~ age + ecog),
  "U, logit" = glm_curve("event", binomial(), bquote(.(u_curve) + p5), c(cup, Intercept = -3)),
  "U, probit" =
    glm_curve("event", binomial("probit"), bquote(.(u_curve) + p5), c(cup, Intercept = -3)),
  "cap, Poisson" = glm_curve("count", poisson(), quote(p5 - sqrt(p1^2 + (p2 + p3 * x)^2) + p4 * z),
                             c(cap, Intercept = 4)),
  "arch, Gamma" = glm_curve("cost", Gamma("log"), quote(p5 + sqrt(p1^2 - (p2 + p3 * x)^2) + p4 * z),
                            c(arch, Intercept = -3)),
  "U, Cox" = cox_curve(u_curve, cup),
  "lopsided U, Cox" = cox_curve(bquote(.(u_curve) + p5 * x), c(cup, x = 0.1))
)
