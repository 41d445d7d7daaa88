# R's side of benchmarks/experiments.py. It reads a folder of cases, and writes its answers there.
suppressMessages({library(lmerTest); library(emmeans); library(jsonlite)})
options(contrasts = c("contr.sum", "contr.poly"))
folder <- commandArgs(TRUE)[1]

if (!file.exists(file.path(folder, "cases.json"))) {
  data(oats, menarche, package = "MASS")
  data(cake, package = "lme4")
  tables <- list(oats = oats, cake = cake, warpbreaks = warpbreaks, sprays = InsectSprays,
                 menarche = menarche, esoph = esoph)
  for (name in names(tables)) {
    write.csv(tables[[name]], file.path(folder, paste0(name, ".csv")), row.names = FALSE)
  }
  quit()
}

answer <- function(case) {
  runs <- read.csv(file.path(folder, case$file), colClasses = "character")
  for (name in names(runs)) {
    runs[[name]] <- if (name %in% case$categorical) factor(runs[[name]]) else as.numeric(runs[[name]])
  }
  formula <- as.formula(case$formula)
  if (case$kind == "mixture") {
    table <- coef(summary(lm(formula, runs)))
    return(list(coefficients = as.list(table[, 1]), se = as.list(table[, 2])))
  }
  if (case$kind == "split") {
    control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
    model <- lmer(formula, runs, control = control)
    tests <- anova(model)
    p <- setNames(tests[["Pr(>F)"]], rownames(tests))
  } else {
    model <- if (case$kind == "normal") lm(formula, runs) else glm(formula, case$kind, runs, epsilon = 1e-13)
    test <- if (case$kind %in% c("binomial", "poisson")) "Chisq" else "F"
    tests <- drop1(model, ~., test = test)[-1, ]
    p <- setNames(tests[[ncol(tests)]], rownames(tests))
    if (startsWith(case$kind, "quasi")) {  # drop1 scales by the deviance, and anova by Pearson's
      added <- (tests$Deviance - deviance(model)) / tests$Df / summary(model)$dispersion
      p[] <- pf(added, tests$Df, df.residual(model), lower.tail = FALSE)
    }
  }
  found <- list(p = as.list(p))
  if (!is.null(case$compared)) {
    df <- if (startsWith(case$kind, "quasi")) list(df = df.residual(model))
    means <- suppressMessages(do.call(emmeans, c(list(model, case$compared, lmer.df = "satterthwaite"), df)))
    pairs <- summary(contrast(means, "revpairwise"), infer = TRUE)
    found$means <- as.list(setNames(summary(means)$emmean, summary(means)[[1]]))
    found$tukey <- sort(pairs$p.value)
    found$margins <- sort(pairs[[6]] - pairs$estimate)
  }
  found
}

cases <- fromJSON(file.path(folder, "cases.json"), simplifyVector = FALSE)
write_json(lapply(cases, answer), file.path(folder, "answers.json"), digits = NA, auto_unbox = TRUE)
