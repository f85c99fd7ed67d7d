# The variational model on Yeast, with half of the samples lacking a view and half of the labels hidden.
extends: quickstart
model: {use: variational_teacher}
