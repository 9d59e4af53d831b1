"""The providers that can be chosen by name."""

from systemone.providers.embedded import LOCAL

PRESETS = {provider.name: provider for provider in (LOCAL,)}
