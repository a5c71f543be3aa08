"""The loops that measure slow noise, over series whose valid samples are laid end to end.

Samples count by rank. With gaps at random, what is left of an AR(1) series is again AR(1) in its
autocorrelation, so one spectrum serves for any gaps.
"""

import numpy as np

from .bins import total_of
from .simd import allocating, inner, load, reassociating, store
from .whole_series import dot

#: The cap on the lag-1 correlation in a short series.
CAP = 0.99
# The cosines that measure the level: at least this many where the noise looks like AR(1), and
# down to this many where it does not, since then only the slowest speak for the window.
_MANY_COSINES, _FEW_COSINES = 16, 7
# In a short series each of those needs so many samples, down to the fewest.
_SAMPLES_FOR_MANY, _SAMPLES_FOR_FEW, _FEWEST_COSINES = 12, 80, 4
# The test of AR(1) takes this many times more, and tips over between these normal scores.
_TEST_WIDTH, _DOUBTED, _REJECTED = 3, 0.5, 2.0
# Noise that fails it is taken to go on rising to the window's own frequencies, by this power.
_REDDENING = 0.12
# If the cosines show a steeper rise, that is continued to this share of the slowest's frequency.
_REACH = 0.85


def cosines_needed(first: np.ndarray | int) -> np.ndarray:
    """How many cosines `judge_series` reads, from the constant on, given its `first`."""
    return first + _TEST_WIDTH * np.maximum(first, _MANY_COSINES)


@reassociating
def _correlated_square(row: np.ndarray, a: float) -> float:
    """Each of four quarters has its own recursion, since a single one would wait on itself."""
    size = len(row) // 4
    p, q, r, s = row[:size], row[size : 2 * size], row[2 * size : 3 * size], row[3 * size :]
    u0, u1, u2, u3, c0, c1, c2, c3 = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(size):
        u0, u1, u2, u3 = a * u0 + p[i], a * u1 + q[i], a * u2 + r[i], a * u3 + s[i]
        c0, c1, c2, c3 = c0 + u0 * p[i], c1 + u1 * q[i], c2 + u2 * r[i], c3 + u3 * s[i]
    for i in range(size, len(s)):
        u3 = a * u3 + s[i]
        c3 += u3 * s[i]
    total, link, across = c0 + c1 + c2 + c3, a, a**size
    u1 += across * u0
    u2 += across * u1
    for i in range(len(s)):  # What earlier quarters hand on.
        if link < 1e-17:
            break
        total += link * (u2 * s[i] + (u0 * q[i] + u1 * r[i] if i < size else 0.0))
        link *= a
    return 2 * total - dot(row, row)


@allocating
def correlated_squares(shares: np.ndarray, bounds: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """l' R l for each series' `shares` l, where R is AR(1) with its correlation in `lags`."""
    out = np.zeros(len(lags))
    for s in range(len(lags)):
        out[s] = _correlated_square(shares[bounds[s] : bounds[s + 1]], lags[s])
    return out


@reassociating
def _expect(
    a: float, count: int, rest: float, cosines: np.ndarray, gains: np.ndarray, spectrum: np.ndarray
) -> tuple[float, float]:
    """The sum of squares and the lag-1 correlation of the residuals of unit AR(1) noise.

    cosines, gains : for each cosine, cos(omega) and the share that the fit leaves. Quicker ones
        than those listed keep the share `rest`.
    spectrum : receives the noise's variance along each.
    """
    ends, edges = a**count, a / count * (1 - a) ** 2
    # All cosines together hold these, so only what the fit changes needs summing.
    squares, lagged = rest * count, rest * (1 + (count - 1) * a)
    for j in range(len(cosines)):
        cosine = load(cosines, j)
        base = 1 / (1 - 2 * a * cosine + a * a)
        edge = edges * (2.0 if j else 1.0) * (1 + ends if j & 1 else 1 - ends) * (1 + cosine)
        variance = base * (1 - a * a - edge * base)
        store(spectrum, j, variance)
        change = (load(gains, j) - rest) * variance
        squares, lagged = squares + change, lagged + change * cosine
    return squares, lagged / squares


@inner
def _match_lag(
    seen: float, count: int, rest: float, cosines: np.ndarray, gains: np.ndarray, space: np.ndarray
) -> float:
    """The lag-1 correlation of noise whose residuals would show the one `seen`."""
    low, high = 0.0, max(CAP, 1 - 10 / count)
    under = _expect(low, count, rest, cosines, gains, space)[1]
    if not seen > under:
        return low
    over = _expect(high, count, rest, cosines, gains, space)[1]
    if seen >= over:
        return high
    for _ in range(6):
        middle = 1 - np.sqrt((1 - low) * (1 - high))
        expected = _expect(middle, count, rest, cosines, gains, space)[1]
        if expected < seen:
            low, under = middle, expected
        else:
            high, over = middle, expected
    return low + (high - low) * (seen - under) / (over - under)


@reassociating
def _measure_excess(
    ratios: np.ndarray, gains: np.ndarray, start: int, count: int
) -> tuple[float, float]:
    """The slow noise's power over that of AR(1) noise, and its degrees of freedom.

    ratios, gains : for the cosines from `start` on; under AR(1) noise the one averages the other.
    """
    all_power, all_weight = total_of(ratios), total_of(gains)
    # Power that AR(1) noise lacks shows most in the slowest cosines, so those count most.
    surplus, scatter = 0.0, 0.0
    for k in range(len(ratios)):
        slowness = 1 / np.sqrt(start + k)
        surplus += (ratios[k] - gains[k]) * slowness
        scatter += 2 * (gains[k] * slowness) ** 2
    score = surplus / np.sqrt(scatter)
    doubt = min(max((score - _DOUBTED) / (_REJECTED - _DOUBTED), 0.0), 1.0)
    many = max(start, min(_MANY_COSINES, count / _SAMPLES_FOR_MANY), _FEWEST_COSINES)
    few = max(start / 2, min(_FEW_COSINES, count / _SAMPLES_FOR_FEW), _FEWEST_COSINES)
    width = many + doubt * (few - many)
    power, weight, spread, centre, all_centre = 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(len(ratios)):
        share = min(max(width - k, 0.0), 1.0)
        power, weight = power + share * ratios[k], weight + share * gains[k]
        spread, centre = spread + (share * gains[k]) ** 2, centre + share * gains[k] * (start + k)
        all_centre += gains[k] * (start + k)
    rise = (centre / weight / max(start - 1, 1)) ** (_REDDENING * doubt)
    others = all_weight - weight
    if others > 1:
        # The fall from these cosines to the others, less two standard errors.
        fall = np.log(power / weight * others / (all_power - power))
        fall -= 2 * np.sqrt(2 / weight + 2 / others)
        slope = min(fall / np.log((all_centre - centre) / others * weight / centre), 2.0)
        rise = max(rise, min(centre / weight / start / _REACH, 1.5) ** (slope * doubt))
    return power / weight * rise, weight**2 / spread


@allocating
def judge_series(
    residuals: np.ndarray,
    bounds: np.ndarray,
    removed: np.ndarray,
    first: np.ndarray,
    powers: np.ndarray,
    gains: np.ndarray,
    is_known: np.ndarray,
    lags: np.ndarray,
) -> np.ndarray:
    """Each series' lag-1 correlation, variance, excess over AR(1) and that one's freedom.

    residuals : (samples,). bounds : (series + 1,); where each series starts.
    removed : (series,), the samples' worth of white noise that the fit takes out.
    first : (series,), the slowest cosine that measures the noise.
    powers : (series, cosines), the squared sum of the residuals times cos(pi j (i + 1/2) / n).
    gains : (series or 1, cosines), the share of white noise's power there that the fit leaves.
    is_known, lags : (series,), where the lag-1 correlation has been found already, and what it is.
    """
    out = np.full((4, len(powers)), np.nan)
    table, space, tabulated = np.empty(powers.shape[1]), np.empty(powers.shape[1]), 0
    for s in range(len(powers)):
        r = residuals[bounds[s] : bounds[s + 1]]
        count, squares = len(r), dot(r, r)
        if not count - removed[s] > 1e-9:
            continue
        for j in range(len(table) if count != tabulated else 0):
            table[j] = np.cos(np.pi * j / count)
        tabulated, start = count, max(min(first[s], count - _FEWEST_COSINES), 1)
        top = min(count, len(table), start + _TEST_WIDTH * max(start, _MANY_COSINES))
        cosines, gain, spectrum = table[:top], gains[s % len(gains), :top], space[:top]
        rest = min(max((count - removed[s] - total_of(gain)) / (count - top), 0.5), 1.5)
        rest = rest if count > 2 * top else 1.0
        seen = (dot(r[1:], r[:-1]) + (r[0] ** 2 + r[-1] ** 2) / 2) / squares
        a = lags[s] if is_known[s] else _match_lag(seen, count, rest, cosines, gain, spectrum)
        variance = squares / _expect(a, count, rest, cosines, gain, spectrum)[0]
        for j in range(start, top):
            spectrum[j] = powers[s, j] / (spectrum[j] * variance * count / 2)
        excess, freedom = _measure_excess(spectrum[start:], gain[start:], start, count)
        out[0, s], out[1, s], out[2, s], out[3, s] = a, variance, 1.0, count - removed[s]
        if excess > 0:
            out[2, s], out[3, s] = excess, min(freedom, out[3, s])
    return out


@allocating
def correlation_per_step(steps: np.ndarray, bounds: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Each series' phi for which phi ** step averages to its lag-1 correlation.

    steps : (samples,), the distance from the sample before. lags : (series,).
    """
    out, others = np.empty(len(lags)), np.empty(len(steps))
    for s in range(len(lags)):
        out[s] = lags[s]
        own = steps[bounds[s] + 1 : bounds[s + 1]]
        count = 0
        for step in own:
            others[count] = step
            count += abs(step - 1) > 1e-9
        if not (count and lags[s] > 0):
            continue
        # The mean is convex in log phi, so Newton's steps from phi = 1 fall straight to the root.
        rate = np.log(lags[s]) * len(own) / total_of(own)
        for _ in range(50):
            total = slope = (len(own) - count) * np.exp(rate)
            for step in others[:count]:
                link = np.exp(rate * step)
                total, slope = total + link, slope + step * link
            change = np.log(total / len(own) / lags[s]) * total / slope
            rate -= change
            if not change > -1e-3 * rate:
                break
        out[s] = np.exp(rate)
    return out


@allocating
def correlated_products(rows: np.ndarray, ranks: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """l' R l and l' R m, for each row l and the next one m, of shape (2, rows).

    rows, ranks : (rows, terms); the weights, and their samples in ascending order.
    clock : (samples,). The correlation of two samples is exp(-their distance on it).
    """
    out = np.full((2, len(rows)), np.nan)
    length = rows.shape[1]
    for first in range(len(rows)):
        for second in range(first, min(first + 2, len(rows))):
            i = j = 0
            u = v = total = 0.0
            now = clock[min(ranks[first, 0], ranks[second, 0])]
            while i < length or j < length:
                is_first = j == length or (i < length and ranks[first, i] <= ranks[second, j])
                then, now = now, clock[ranks[first, i] if is_first else ranks[second, j]]
                if now > then:
                    link = np.exp(then - now)
                    u, v = u * link, v * link
                if is_first:
                    total, u, i = total + rows[first, i] * v, u + rows[first, i], i + 1
                else:
                    total, v, j = total + rows[second, j] * u, v + rows[second, j], j + 1
            out[second - first, first] = total
    return out
