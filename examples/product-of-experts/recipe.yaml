# The model product_of_experts on Yeast, with half of the samples lacking a view and half of the labels hidden.
extends: quickstart
model: {use: product_of_experts}
