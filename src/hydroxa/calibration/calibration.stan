// The rate at which each library misreads each control. The logit rates of one assay and state are normal
// around a common mean, so a library with few control reads is shrunk toward the others.
functions {
  vector compute_logit_rates(vector mu, vector sigma, vector z, data vector estimate, data vector precision) {
    vector[rows(z)] variance = inv(precision + inv_square(sigma));
    return variance .* (precision .* estimate + mu .* inv_square(sigma)) + sqrt(variance) .* z;
  }
}
data {
  int<lower=1> G; // groups: an assay and a state
  int<lower=1> J; // observations: a library and a state
  array[J] int<lower=1, upper=G> group;
  vector<lower=0>[J] misread; // counts divided by their dispersion, so not always integers
  vector<lower=0>[J] correct;
  vector[2] mu_prior; // mean and standard deviation
  vector[2] sigma_prior; // the same, of log(sigma)
}
transformed data {
  // A normal approximation of each likelihood. It only sets the coordinates, so that rates are centered
  // where reads are many and non-centered where they are few.
  vector[J] estimate = log(misread + 0.5) - log(correct + 0.5);
  vector[J] precision = (misread + 0.1) .* correct ./ (misread + correct + 0.1);
}
parameters {
  vector[G] mu;
  vector<lower=0>[G] sigma;
  vector[J] z; // standardized logit rates
}
model {
  vector[J] logit_rate = compute_logit_rates(mu[group], sigma[group], z, estimate, precision);
  mu ~ normal(mu_prior[1], mu_prior[2]);
  sigma ~ lognormal(sigma_prior[1], sigma_prior[2]);
  target += normal_lupdf(logit_rate | mu[group], sigma[group]);
  target += -0.5 * sum(log(precision + inv_square(sigma)[group])); // the Jacobian
  target += dot_product(misread, logit_rate) - dot_product(misread + correct, log1p_exp(logit_rate));
}
generated quantities {
  vector[J] rate = inv_logit(compute_logit_rates(mu[group], sigma[group], z, estimate, precision));
}
