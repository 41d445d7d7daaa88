# Does the past help to tell a machine's state? The series is simulated
#
#     spdoe dynamic cycles.yaml
title: Telling a machine's state from three sensors
seed: 2002
cycle: [idle, heating, running, cooling]    # in order; a cycle begins at the first

# For your own series, put this in place of simulate:
# data: {file: machine.csv, target: state, time: timestamp}
simulate:
  cycles: 12
  stay: {idle: 0.85, heating: 0.8, running: 0.9, cooling: 0.8}    # the chance of one more step
  means:                                    # of each sensor, in noise of standard deviation 1
    idle: [0, 0, 0]
    heating: [1, 1.2, 0]
    running: [2, 0.6, 1.2]
    cooling: [1, 0, 0.6]
  memory: 0                                 # try 0.8, which breaks the decoders' assumption

classifiers: [lda, svm, crake]
scalings: [none, beta, softmax]
