# The thesis's chi-squared example: QDA and a neural network beside the true Bayes rule
#
#     spdoe compare chi-squared.yaml
#
# One predictor, chi-squared with 2, 9 or 29 degrees of freedom by class (section 5.5). The
# network's raw memberships huddle at the centre of the simplex, however often it is right. Scaling
# puts all three on one footing. With 27 test rows, another seed gives other numbers.
title: Three chi-squared classes
seed: 2002
data: {simulate: chi-squared, test_size: 27}
fixed: {train_size: 27}
classifiers:
  qda: qda
  nn: {class: nn, params: {hidden: 3}}
