# Influence plots on the simulated population: three predictors that tell, and three that do not
#
#     spdoe compare influence.yaml
#
# V1 is built to part G2 from G3, V2 G3 from G1, and V3 G1 from G2. V10 to V12 are noise.
title: What a neural network goes by
seed: 2002
data: {simulate: garczarek}
classifiers: [nn]
influence: [V1, V2, V3, V10, V11, V12]  # by default, the six most telling
