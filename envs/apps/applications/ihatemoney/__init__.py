"""I Hate Money, a shared budget manager. A test application: never train or tune on it."""

from memonaut.envs.apps.applications.ihatemoney.application import IHateMoneyApplication

APPLICATION = IHateMoneyApplication()
