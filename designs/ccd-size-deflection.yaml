# Map how training size and deflection act together, with a central-composite plan.
#
#     spdoe screen ccd-size-deflection.yaml
#
# Five levels of each factor in nine runs fit a quadratic, which the report draws as contours.

title: Training size and deflection
seed: 2002
replicates: 10

data: {simulate: garczarek, test_size: 3000}

# Rotatable: the axial runs lie 1.41 times as far from the centre as the levels, at 65 and 1,231
# rows and at amounts of 0.02 and 0.58. With alpha: inscribed no run leaves the levels.
# One centre run is enough, because runs with the same settings give the same numbers.
design: {type: central-composite, alpha: rotatable, center: 1}

factors:
  size: {sets: train_size, levels: [800, 100], scale: log}
  amount: {sets: deflection_amount, levels: [0.1, 0.5]}

# Normal noise. Four in ten test rows move towards another class, in eight variables.
fixed: {deflected_rows: 0.4, deflected_variables: 8, deflection: away}

classifiers: [lda, qda, tree, nb, knn, svm]
reference: bayes
analysis: {model: quadratic}
