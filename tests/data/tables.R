# The tables of real_data.py, for scripts that source this file.
folder <- dirname(sys.frame(1)$ofile)
table_of <- function(name) switch(name,
  cars = cars, mtcars = data.frame(mtcars, row.names = NULL), stackloss = stackloss,
  DNase = with(DNase, data.frame(Run = as.integer(as.character(Run)), conc, density)),
  phones = as.data.frame(MASS::phones), whiteside = MASS::whiteside,
  salaries = with(carData::Salaries, data.frame(years = yrs.since.phd, discipline, salary)),
  read.csv(file.path(folder, paste0(name, ".csv"))))
