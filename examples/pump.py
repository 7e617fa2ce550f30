"""A pump's head must fall as its flow rises, but a free quartic has a hump. Made-up readings."""

import polysym as ps

head = [49.6, 49.9, 49.9, 49.1, 48.0, 45.1, 41.2, 35.0, 27.6]
pump = {"flow": range(0, 90, 10), "head": head}
fit = ps.fit("head ~ flow", pump, degree=4, constraints=ps.Shape("decreasing"))
print(fit.equation().code("c", dtype="float32"))
