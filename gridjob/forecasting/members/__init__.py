"""The models that the forecast combines. Each is fitted after those listed before it."""

from gridjob.forecasting.members.base import Member
from gridjob.forecasting.members.boosted import Boosted
from gridjob.forecasting.members.gmm import GMMMember
from gridjob.forecasting.members.history import History
from gridjob.forecasting.members.occ import OCCMember

# Fitted for each horizon, and again on all times once they are checked.
PER_HORIZON: dict[str, type[Member]] = {"history": History, "boosted": Boosted}
# Fitted once, on times before every check. Any score that rises with risk will do for `log_risk`,
# since each horizon fits a curve to it.
SHARED: dict[str, type[Member]] = {"occ": OCCMember, "gmm": GMMMember}
