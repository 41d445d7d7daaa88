# Five data faults, crossed, on scikit-learn's table of 178 wines
#
#     spdoe screen wine-faults.yaml
title: What breaks four classifiers of wine
seed: 2002
replicates: 30                  # splits into three quarters for training and one for testing
data: {dataset: wine}           # your own: {file: wines.csv, target: cultivar}

# The smallest plan that keeps all two-factor interactions apart, here 16 runs. The clean run and
# each fault alone are added.
design: {type: auto}

factors:                        # each as [without the fault, with it]
  train_size: [all, 40]         # training rows
  label_noise: [0, 0.2]         # share of training labels changed
  missing: [0, 0.3]             # share of cells blanked, in training and test
  noise_features: [0, 20]       # useless columns added
  test_offset: [0, 0.5]         # drift of the test rows, in standard deviations

classifiers:
  lda: lda
  logistic: logistic
  knn: knn
  forest: {class: sklearn.ensemble.RandomForestClassifier, params: {n_estimators: 50}}

matters_if: 0.01                # a change of one point in the share of correct rows
