# Tune a support vector machine's C and sigma2 by central-composite design
#
#     spdoe tune svm-ccd.yaml
title: Tuning an SVM on noisy data
seed: 2002
data: {simulate: garczarek}     # or {dataset: wine}, or {file: patients.csv, target: diagnosis}
fixed: {train_size: 300, missing: 0.4}    # the simulator's settings; not for a table

classifier: svm                 # any built-in name, {class: ...} or {factory: ...}
strategy: sequential            # or one-shot: the plan, and then its quadratic's minimum
evaluations: 20                 # each is the error over the same five folds

# For svm the default is the thesis's box: with K predictors, C from 0.1 to 100 and sigma2 from
# K / e^2 to K e. Any other classifier needs its parameters named:
# parameters:
#   C: {range: [0.1, 100], scale: log}
#   sigma2: {range: [1, 100], scale: log}
