"""A platinum thermometer's certificate, from made-up readings with known uncertainties."""

import polysym as ps

bath = {"t": [0.01, 50.02, 99.98, 150.03, 200.01, 249.97, 300.04, 350.02], "u_t": 0.01}  # °C
bath["R"] = [100.009, 119.403, 138.503, 157.331, 175.864, 194.083, 212.071, 229.721]  # Ω

fit = ps.fit("R ~ t + t**2", bath, sigma={"R": 0.003, "t": "u_t"})
print(fit.summary())
print(ps.table(fit.curve().solve([110, 150, 200], sigma=0.003, nearest=True)))
fit.report("certificate.html", title="Calibration certificate", units={"t": "°C", "R": "Ω"})
