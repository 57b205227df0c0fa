"""What is assumed before the records are read, and how much evidence each step takes.

SD is a prior's standard deviation. Limits of time and memory stay with the code that they limit.
"""

# States
HISTORY_HALF_LIFE_DAYS = 730  # of a feeder's faults, since it is repaired and renewed
# Events imagined at exactly the fleet's rate, which keep a few real ones from saying too much.
OWN_EVENTS, PEER_EVENTS = 1.0, 3.0
ENOUGH_OF_A_WINDOW = 0.8  # a count over a window of which the feed covers less means little

# Work. Troubled feeders get more of it, so until it is this old it may only lower a forecast.
RECENT_WORK_DAYS = 90
CHANGED_ASSET_SHARE = 1.0  # a register gives the whole feeder its new make or year
# The share of what an ended alarm train or a discounted history explains that work removes: Beta
# priors with these means, worth this many observations.
WORK_STRENGTHS, WORK_PRIOR_WEIGHT = {"visit": 0.7, "renewal": 0.7}, 5.0
LEAST_WORK_EVIDENCE = 1.0  # log-likelihood between the best strength and the worst
FINDING_WORTH = 0.5  # in faults: not every defect would have failed within the horizon

# Major event days
MAJOR_DAY_BETAS, MAJOR_DAY_REFERENCE_DAYS = 2.5, 5 * 365  # as in IEEE 1366
FEWEST_FOR_MAJOR_DAYS = 20  # days with faults; fewer give no spread to measure against
FEWEST_ON_MAJOR_DAY = 5  # faults; else three unrelated ones would be a storm on a small grid
MAJOR_DAY_WORTH = 3  # a whole storm says as much about feeders as so many ordinary days with faults

# Training
FEWEST_TO_LEARN = 15  # faults; fewer cannot tell feeders apart, so history alone is used
ENOUGH_FAULTS = 100  # with fewer, even the fleet's rate is 10% uncertain: forecasts are flagged
FEWEST_TO_CHECK = 8  # held-out faults; with fewer, any model would pass
HELD_OUT_SHARE, HELD_OUT_MOST_DAYS = 0.3, 365  # most is left to learn from; a year has all seasons
CHECK_Z = 1.645  # a model as good as history fails its check one time in twenty
HALF_LIFE_DAYS = 730  # of a training row's weight, since grids and their recording change
NEW_FEEDER_DAYS = 90  # until then, a feeder's own record says next to nothing

# The fleet's level: SDs of each part of the log-rate, with their prior probabilities. They range
# from a cable grid without seasons to an overhead one whose winters are nearly empty.
SEASON_SDS = {0.0: 0.3, 0.12: 0.3, 0.3: 0.25, 0.7: 0.1, 1.5: 0.05}
DRIFT_SDS = {0.05: 0.35, 0.2: 0.45, 0.6: 0.2}
SPELL_SDS = {0.03: 0.4, 0.15: 0.4, 0.4: 0.2}
NOISE_SDS = {0.05: 0.5, 0.3: 0.5}
DRIFT_DAYS, SPELL_DAYS = 1000, 20  # assets change over years, and spells of weather within weeks
FEWEST_FOR_LEVEL = 5  # faults; fewer show no course, so the rate is flat

# The daily hazard. Weather is in standard deviations.
FEWEST_WEATHER_DAYS, FEWEST_FOR_HAZARD = 60, 50  # days, and faults on them
CALENDAR_SDS = (2.0, 0.5, 0.3, 0.5, 0.3, 0.15, 0.15)  # a constant, four waves, Saturday, Sunday
HINGE_SD, HINGE_DEGREES = 0.1, 10  # Student's t by series: most do little, and a few do much
DAY_WEIGHT_SD = 0.3  # the regression starts with all the weight, and the OCC and GMM with none
LASTING_WEATHER_DAYS = 90  # a half-life: what lasts longer is the climate now
CARRY_SD = 0.15  # of the slope on yesterday's unexplained faults
TRAIT_SENSITIVITY_SD, OWN_SENSITIVITY_SD = 0.2, 0.2  # 1 doubles the weather's effect on the log
# Days with more faults count as one at this quantile, for the hazard and for sensitivities.
HAZARD_CAP_QUANTILE, SENSITIVITY_CAP_QUANTILE = 0.998, 0.99
MOST_OVER_WORST_DAY = 1.5  # the hazard's bound, over its highest on any day on record
# Of forecast anomalies with observed ones, by days from the issue. Archived forecasts outweigh
# these from so many days on.
FORECAST_CORRELATIONS = (0.95, 0.9, 0.82, 0.74, 0.65, 0.55, 0.45, 0.35, 0.25)
FORECAST_PRIOR_DAYS = 20
BEYOND_RECORD, WEATHER_REACH = 0.25, 1.0  # past the record: flagged, and no longer extrapolated
LEAST_EXTREME_FACTOR = 3.0  # for weather far past the record, however mild the record is
WEATHER_ERROR_RANGES = 15  # an observation so many times the usual range outside it is an error

# History
GAMMA_SHAPE, LOG_SHAPE_SD = 1.5, 0.8  # a fault or two of its own weigh as much as a feeder's peers
# Powers of the substation's rate, the district's, and length. They overlap, so each is under 1.
PEER_POWERS, PEER_POWER_SD = (0.3, 0.3, 0.4), 0.3

# The boosted member
RECORD_SD = 0.3  # of the record's power and offset, which start as in the history model
EFFECT_SCALE, EFFECT_DEGREES = 0.025, 1.5  # Student's t: most columns do nothing, and a few do much
# An excitation's log-size beside the other risk, and its slope on standing risk: small without
# signs, and relatively larger on a sound feeder. Its signs matter more than most columns.
EXCITATION, EXCITATION_SD, SIGN_SCALE = (-2.5, -0.3), (1.0, 0.5), 0.1
NONLINEAR_SD = 0.1  # hinges and interactions only correct the linear terms
NONLINEAR_EVIDENCE = {1: 9.0, 2: 14.0}  # squared z, by number of factors: hundreds are tried
FEWEST_FOR_TREES, FAULTS_PER_TREE = 300, 60  # with fewer faults, trees fit noise

# The combination. The weights' sum gets little room: the members go on to learn from the held-out
# records, which must not count twice.
WEIGHT_SD, WEIGHT_SUM_SD = 0.1, 0.07
FAULTS_FOR_HALF_WEIGHT = 40  # the boosted member has far more to learn than history has
# A score's three slopes are free together, and stay near each other unless the data disagree.
CURVE_SLOPE, CURVE_COMMON_SD, CURVE_OWN_SD = 0.2, 0.4, 0.2
LASTING_SHARE = 0.7  # of an OCC or GMM risk beyond its horizon: most of what they read is lasting

# From expected faults to probabilities
BURST_SIZE = 1.05  # faults to a burst: quick repeats are rare in most grids
BURST_SD, HELD_OUT_BURST_SD = 0.3, 0.02  # of its log; held-out times are too few to move it far
DISPERSION, DISPERSION_SD = 0.3, 0.4  # loose, since grids differ in what a model cannot see
LATE_REPEATS, RATE_CHANGE_VARIANCE = 0.05, 0.05  # a longer horizon adds a little of each
# Squared coefficients of variation: any formula is somewhat wrong, and an excitation may be a real
# defect or nothing.
MODEL_VARIANCE, EXCITATION_VARIANCE = 0.02, 1.0

# Leaks. No honest column knows which feeders will fault.
FEWEST_FOR_LEAK = 15  # rows with each outcome; fewer can be parted by chance
LEAK_AUC, LEAK_CORRELATION = 0.97, 0.95  # a risk factor leaves more to chance than this
LEAK_LEAD = 0.1  # over what the feeders' other faults tell, since some grids are very uneven
SUSPECT_LEAD, SUSPECT_LEAD_OF_ALARMS = 0.15, 0.5  # skill over history's; alarms do precede faults
LEAK_SKILL, LEAK_SKILL_WITH_SUSPECT = 0.4, 0.15  # of forecasts; less will do if a column is suspect

# What a fault costs, and its cause
FEWEST_FOR_IMPACT = 5  # faults with a count of customers; with fewer, the loss is called unknown
IMPACT_CAP_QUANTILE = 0.99  # a fault beyond it says no more about its feeder than one at it
# How many faults of its own a group needs to weigh as much as the wider one that it lies in.
LEAST_STRENGTH, USUAL_STRENGTH, MOST_STRENGTH = 1.0, 10.0, 200.0
FEWEST_FOR_STRENGTH = 20  # degrees of freedom; with fewer, the usual strength is taken
PRIOR_PAIRS = 5.0  # added to an area's record, so that a few coincidences do not widen its range

# The work list. These hold for any grid: few have enough findings to measure them.
DEFECT_DAYS = 25  # from a defect's start to its fault, or to its healing
FAULTS_FROM_DEFECTS, DEFECT_ENDS_IN_FAULT = 0.5, 0.7
FIND_CHANCE = 0.75  # that a patrol finds a defect that is there
FINDABLE_BY_CHANCE = 0.3  # of faults from weather and third parties, against other faults
DEFECT_ALARMS_A_DAY, SILENT_DEFECTS = (0.15, 0.4, 1.0), 0.25
HARMLESS_TRAIN = 0.05  # the odds that a feeder is in a train of alarms with no defect behind it
HOLD_BACK_DAYS, NEW_EVIDENCE_RATIO = 90, 2.0  # a visited feeder waits, unless its odds double

# No days are free of risk. Those that a longer horizon adds hold at least this part of the feeder's
# rate, or of the average feeder's if that is lower. More would overrule most longer models.
LEAST_LATER_RISK = 0.5
