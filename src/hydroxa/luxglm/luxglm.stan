// LuxGLM at one site: y = X * beta + N(0, sigma^2), levels = softmax(y), and multinomial counts in each library.
// laplace.py implements the same model, and each tests the other.
//
// The parameters are standardized by a Laplace approximation, so the posterior is close to N(0, I) at any depth:
// in effect centered where the reads determine y, and non-centered where they do not. The approximation only
// sets the coordinates; the density is exact, with every constant.
//
// Arrays of size 2 hold the alternative hypothesis and then the null. The null keeps the contrast's coefficients,
// with a proper prior and no effect on the data, so that both hypotheses have the same parameters.
functions {
  // variance_ratio is sigma^2 over its value at the mode.
  vector compute_coefficients(real variance_ratio, vector u, data vector beta_mode, data matrix beta_cholesky,
                              data vector sigma_fraction) {
    return beta_mode + beta_cholesky * (u .* sqrt(1 - sigma_fraction + sigma_fraction * variance_ratio));
  }

  // y at the standardized value z, and its variance given eta = X * beta and sigma, under the approximate
  // likelihood exp(linear_term' y - information' y^2 / 2).
  tuple(vector, vector) compute_coordinates(real variance, vector eta, vector z, data vector information,
                                            data vector linear_term) {
    vector[rows(z)] y_variance = inv(information + inv(variance));
    return (y_variance .* (linear_term + eta / variance) + sqrt(y_variance) .* z, y_variance);
  }

  // log(level of one modified state / level of C), by sample.
  vector compute_log_ratio(vector y, data matrix loading, data real intercept) {
    return intercept + rows_dot_product(loading, to_matrix(y, rows(loading), cols(loading)));
  }

  real compute_log_density(real t, vector u, vector z, data vector log_sigma_fit, data vector beta_mode,
                           data matrix beta_cholesky, data vector sigma_fraction, data vector prior_sd,
                           data matrix X, data vector information, data vector linear_term,
                           data array[] matrix loading, data vector log_ratio_intercept,
                           data real precision_shape, data real precision_rate, data array[] int sample_index,
                           data array[] vector readout, data vector counts, data vector sample_depth) {
    real log_sigma = log_sigma_fit[1] + log_sigma_fit[2] * t;
    real variance = exp(2 * log_sigma);
    real variance_ratio = exp(2 * log_sigma_fit[2] * t);
    vector[rows(u)] beta = compute_coefficients(variance_ratio, u, beta_mode, beta_cholesky, sigma_fraction);
    vector[rows(z)] eta = X * beta;
    tuple(vector[rows(z)], vector[rows(z)]) y = compute_coordinates(variance, eta, z, information, linear_term);

    // An outcome's probability is readout . (1, methyl, hydroxymethyl) / (1 + methyl + hydroxymethyl).
    vector[rows(sample_depth)] methyl = exp(compute_log_ratio(y.1, loading[1], log_ratio_intercept[1]));
    vector[rows(sample_depth)] hydroxymethyl = exp(compute_log_ratio(y.1, loading[2], log_ratio_intercept[2]));
    vector[rows(counts)] numerator = fma(readout[3], hydroxymethyl[sample_index],
                                         fma(readout[2], methyl[sample_index], readout[1]));
    real log_likelihood = dot_product(counts, log(numerator))
                          - dot_product(sample_depth, log1p(methyl + hydroxymethyl));

    real log_noise_density = -0.5 * dot_self(y.1 - eta) / variance - rows(z) * (log_sigma + 0.5 * log(2 * pi()));
    // 1 / sigma^2 ~ Gamma(precision_shape, precision_rate), as a density of log(sigma)
    real log_sigma_prior = log(2) + precision_shape * log(precision_rate) - lgamma(precision_shape)
                           - 2 * precision_shape * log_sigma - precision_rate / variance;
    real log_jacobian = log(log_sigma_fit[2]) + sum(log(diagonal(beta_cholesky)))
                        + 0.5 * (sum(log(1 - sigma_fraction + sigma_fraction * variance_ratio)) + sum(log(y.2)));
    return log_likelihood + log_noise_density + normal_lpdf(beta | 0, prior_sd) + log_sigma_prior + log_jacobian;
  }
}
data {
  int<lower=1, upper=2> hypothesis;
  int<lower=1> N; // samples
  int<lower=1, upper=2> D; // coordinates of each sample
  int<lower=1> P; // coefficients
  int<lower=0> K; // outcomes with reads, of all libraries
  array[K] int<lower=1, upper=N> sample_index;
  array[3] vector<lower=0, upper=1>[K] readout; // by state
  vector<lower=0>[K] counts;
  vector<lower=0>[N] sample_depth; // the sum of each sample's counts
  real log_multinomial_coefficient;
  real<lower=0> precision_shape;
  real<lower=0> precision_rate;
  vector[2] log_ratio_intercept;
  array[2] vector<lower=0>[P] prior_sd;
  // Each sample's coordinates are rotated to the eigenvectors of its information. X and loading include the rotation.
  array[2] matrix[N * D, P] X;
  array[2, 2] matrix[N, D] loading;
  array[2] vector<lower=0>[N * D] information;
  array[2] vector[N * D] linear_term;
  array[2] vector[2] log_sigma_fit; // mode and standard deviation
  array[2] vector[P] beta_mode;
  array[2] matrix[P, P] beta_cholesky;
  array[2] vector<lower=0, upper=1>[P] sigma_fraction; // of each coefficient's variance, due to sigma
}
transformed data {
  int h = hypothesis;
}
parameters {
  real t; // standardized log(sigma)
  vector[P] u; // standardized beta
  vector[N * D] z; // standardized y
}
model {
  target += log_multinomial_coefficient
            + compute_log_density(t, u, z, log_sigma_fit[h], beta_mode[h], beta_cholesky[h], sigma_fraction[h],
                                  prior_sd[h], X[h], information[h], linear_term[h], loading[h],
                                  log_ratio_intercept, precision_shape, precision_rate, sample_index, readout,
                                  counts, sample_depth);
}
generated quantities {
  real sigma = exp(log_sigma_fit[h, 1] + log_sigma_fit[h, 2] * t);
  vector[P] beta = compute_coefficients(exp(2 * log_sigma_fit[h, 2] * t), u, beta_mode[h], beta_cholesky[h],
                                        sigma_fraction[h]);
  array[2] vector[N] log_ratios;
  // Savage-Dickey, with the posterior density at zero estimated by importance weights (Chen 1994): under
  // the alternative, the mean of exp(log_odds_null) is the Bayes factor for the null.
  real log_odds_null;
  {
    vector[N * D] y = compute_coordinates(square(sigma), X[h] * beta, z, information[h], linear_term[h]).1;
    vector[2] log_density;
    for (state in 1 : 2) {
      log_ratios[state] = compute_log_ratio(y, loading[h, state], log_ratio_intercept[state]);
    }
    for (k in 1 : 2) {
      log_density[k] = compute_log_density(t, u, z, log_sigma_fit[k], beta_mode[k], beta_cholesky[k],
                                           sigma_fraction[k], prior_sd[k], X[k], information[k], linear_term[k],
                                           loading[k], log_ratio_intercept, precision_shape, precision_rate,
                                           sample_index, readout, counts, sample_depth);
    }
    log_odds_null = log_density[2] - log_density[1];
  }
}
