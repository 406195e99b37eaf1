# peak.py compiles this itself, for the CPU that it runs on. The target shows it to the linters.
add_library(qcc_bench_peak OBJECT EXCLUDE_FROM_ALL peak.c)
