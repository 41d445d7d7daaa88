# Do more classes, more predictors or a more complex boundary change which classifier is best?
#
#     spdoe screen complexity.yaml
#
# The thesis holds the first two fixed and leaves the third implicit (sections 6.1 and 6.2). Here
# each is a factor. Unequal covariances bend the boundary, and a second cluster per class folds it.
# The classes differ in four predictors, so the further ones are noise.
title: Which classifier is best, and when?
seed: 2002
replicates: 10
data: {simulate: gaussian, test_size: 1200}
design: full
factors:
  classes: [2, 6]
  predictors: [4, 24]
  covariance_ratio: [1, 4]
  clusters: [1, 2]
fixed: {train_size: 360, relevant: 4}
classifiers: [lda, qda, nb, tree, knn, nn, svm]
