# Runs DSS and edgeR on each directory that validation/peers.py prepared. 5hmC is the interaction of assay and group.
suppressMessages({library(DSS); library(edgeR)})

MAX_EDGER_LIBRARY_COUNT <- 40  # edgeR has a coefficient for every library, and takes hours with more
REGION_P_VALUES <- c(0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)

as_bsseq <- function(c, total, start) {
  BSseq(chr = rep("chr1", length(start)), pos = start, M = c, Cov = total, sampleNames = paste0("l", seq_len(ncol(c))))
}

run_dss <- function(c, total, start, libraries, formula) {
  fit <- DMLfit.multiFactor(as_bsseq(c, total, start), libraries, formula)
  DMLtest.multiFactor(fit, coef = ncol(fit$X))$pvals
}

run_edger <- function(c, total, start, libraries, formula) {
  is_covered <- rowSums(total) > 0
  interleaved <- order(rep(seq_len(ncol(c)), 2))
  y <- DGEList(cbind(c, total - c)[is_covered, interleaved], lib.size = rep(colSums(total), each = 2))
  design <- modelMatrixMeth(model.matrix(formula, libraries))
  # Dispersions are shrunk toward a common value, as in the edgeR guide's methylation example.
  fit <- glmFit(estimateDisp(y, design, trend.method = "none", grid.length = 9, prior.df = 20), design)
  replace(rep(NA, nrow(c)), is_covered, glmLRT(fit)$table$PValue)
}

for (directory in commandArgs(TRUE)) {
  read_input <- function(name, ...) read.delim(file.path(directory, paste0(name, ".tsv")), ...)
  write_output <- function(table, name) {
    write.table(table, file.path(directory, name), sep = "\t", quote = FALSE, row.names = FALSE)
  }
  c <- unname(as.matrix(read_input("c")))
  total <- unname(as.matrix(read_input("total")))
  start <- read_input("start")[[1]]
  libraries <- read_input("libraries", stringsAsFactors = TRUE)
  formula <- readLines(file.path(directory, "formula.txt"))
  tests <- list(
    mod = list(assays = "BS", formula = formula),
    `5mC` = list(assays = "oxBS", formula = formula),
    `5hmC` = list(assays = c("BS", "oxBS"), formula = paste0("~ assay * (", substring(formula, 2), ")"))
  )
  results <- list()
  for (mark in readLines(file.path(directory, "marks.txt"))) {
    is_used <- libraries$assay %in% tests[[mark]]$assays
    for (peer in c("DSS", if (sum(is_used) <= MAX_EDGER_LIBRARY_COUNT) "edgeR")) {
      run_peer <- if (peer == "DSS") run_dss else run_edger
      seconds <- system.time(capture.output(p_values <- run_peer(
        c[, is_used], total[, is_used], start, droplevels(libraries[is_used, ]), as.formula(tests[[mark]]$formula)
      )))
      results[[paste(peer, mark)]] <- c(seconds[["user.self"]], p_values)
    }
  }
  if (file.exists(file.path(directory, "regions.txt"))) {
    is_used <- libraries$assay == "BS"
    groups <- split(paste0("l", seq_len(sum(is_used))), libraries$group[is_used])
    counts <- as_bsseq(c[, is_used], total[, is_used], start)
    capture.output(test <- DMLtest(counts, groups[[2]], groups[[1]], smoothing = TRUE, ncores = 1))
    regions <- lapply(REGION_P_VALUES, function(p) cbind(callDMR(test, p.threshold = p), p = p))
    write_output(do.call(rbind, regions), "dmrs.tsv")
  }
  write_output(as.data.frame(results, check.names = FALSE), "r.tsv")
}
