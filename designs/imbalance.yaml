# Do corrections for class imbalance help a risk model? A published simulation, repeated
#
#     spdoe screen imbalance.yaml
#
# These are the 24 scenarios of van den Goorbergh, van Smeden, Timmerman and Van Calster (2022,
# Journal of the American Medical Informatics Association 29, 1525-1534), for logistic regression
# without a penalty. The three remedies need: pip install imbalanced-learn
title: Do corrections for class imbalance help a risk model?
seed: 2022
replicates: {mcse: 0.01, max: 100}   # as many as the first measure needs; the paper has 2,000
data: {simulate: "imbalance.py:Population", test_size: 20000}   # the paper tests on 100,000 rows
reference: none
keep_predictions: 0   # they would take gigabytes
design: {type: full}
factors:
  event fraction: {sets: event_fraction, scale: log, levels: [0.3, 0.1, 0.01]}
  predictors: {scale: log, levels: [3, 6, 12, 24]}
  training rows: {sets: train_size, levels: [5000, 2500]}
classifiers:
  logistic: {class: logistic, params: {C: .inf}}
remedies: [undersample, oversample, smote]
measures: [roc_auc, calibration_intercept, calibration_slope]
