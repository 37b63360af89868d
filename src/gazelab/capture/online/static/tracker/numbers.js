// The few array operations that the tracker takes from NumPy.

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(values) / values.length;
export const clip = (value, low, high) => Math.min(Math.max(value, low), high);
export const minus = (first, second) => first.map((value, index) => value - second[index]);
export const distance = (first, second) => Math.hypot(...minus(first, second));
export const range = (length) => Array.from({ length }, (_, index) => index);
export const degrees = (radians) => (radians * 180) / Math.PI;

export function quantile(values, share) {
  const sorted = Float64Array.from(values).sort();
  const place = share * (sorted.length - 1);
  const below = Math.floor(place);
  return sorted[below] + (sorted[Math.ceil(place)] - sorted[below]) * (place - below);
}
export const median = (values) => quantile(values, 0.5);

/** `reduce` of each column of these rows. */
export const byColumn = (rows, reduce) => range(rows[0].length).map((column) => reduce(rows.map((row) => row[column])));

/** The items in lists, one for each `keyOf(item)`. */
export function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!found.has(key)) found.set(key, []);
    found.get(key).push(item);
  }
  return [...found.values()];
}

export function dot(first, second) {
  let total = 0;
  for (let index = 0; index < first.length; index++) total += first[index] * second[index];
  return total;
}

export function unit(vector) {
  const length = Math.sqrt(dot(vector, vector)) + 1e-12;
  return vector.map((value) => value / length);
}

/** The normal distribution's density. */
export const density = (z) => Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);

/** Its integral up to `z`, with its relative precision kept far into the lower tail. */
export function normalBelow(z) {
  if (z > 3) return 1 - normalBelow(-z);
  let total = 0;
  if (z < -3) {
    for (let k = 60; k > 0; k--) total = k / (total - z); // Laplace's continued fraction
    return density(z) / (total - z);
  }
  for (let k = 1, term = z; k < 80; k += 2, term *= (z * z) / k) total += term;
  return 0.5 + density(z) * total;
}

/** The lower triangle of A times its transpose, for A as `size` rows in one array. */
export function gram(rows, size) {
  const length = rows.length / size;
  const result = new Float64Array(size * size);
  // Four products at a time need half the reads. An odd last row is paired with itself.
  for (let i = 0; i < size; i += 2) {
    const i1 = Math.min(i + 1, size - 1);
    for (let j = 0; j <= i; j += 2) {
      const j1 = Math.min(j + 1, size - 1);
      const [a, b, c, d] = [i * length, i1 * length, j * length, j1 * length];
      let ac = 0, ad = 0, bc = 0, bd = 0;
      for (let k = 0; k < length; k++) {
        const first = rows[a + k], second = rows[b + k], third = rows[c + k], fourth = rows[d + k];
        ac += first * third;
        ad += first * fourth;
        bc += second * third;
        bd += second * fourth;
      }
      result[i * size + j] = ac;
      result[i * size + j1] = ad;
      result[i1 * size + j] = bc;
      result[i1 * size + j1] = bd;
    }
  }
  return result;
}

/**
 * Solves (matrix + diag(ridge)) x = b for several ridges, given the matrix's lower triangle.
 * The rows of the Cholesky factor are kept as far as a ridge equals the one before.
 */
export function ridgeSolver(matrix, size) {
  const factor = new Float64Array(size * size);
  let last = [];
  return (ridge, b) => {
    const changed = ridge.findIndex((value, index) => value !== last[index]);
    last = ridge;
    for (let i = changed < 0 ? size : changed; i < size; i++) {
      for (let j = 0; j < i; j++) {
        factor[i * size + j] = (matrix[i * size + j] - overlap(factor, i * size, j * size, j)) / factor[j * size + j];
      }
      factor[i * size + i] = Math.sqrt(matrix[i * size + i] + ridge[i] - overlap(factor, i * size, i * size, i));
    }
    const x = Float64Array.from(b);
    for (let i = 0; i < size; i++) {
      for (let k = 0; k < i; k++) x[i] -= factor[i * size + k] * x[k];
      x[i] /= factor[i * size + i];
    }
    for (let i = size - 1; i >= 0; i--) {
      x[i] /= factor[i * size + i];
      for (let k = 0; k < i; k++) x[k] -= factor[i * size + k] * x[i];
    }
    return x;
  };
}

/** The dot product of two stretches of an array. Two sums do not wait for each other. */
function overlap(values, first, second, length) {
  let even = 0, odd = 0, k = 0;
  for (; k + 1 < length; k += 2) {
    even += values[first + k] * values[second + k];
    odd += values[first + k + 1] * values[second + k + 1];
  }
  return even + odd + (k < length ? values[first + k] * values[second + k] : 0);
}
