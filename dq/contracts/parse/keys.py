"""The keys that dq acts on or that only describe, in each part of a contract. Any other is listed as not checked."""

from __future__ import annotations


def _keys(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


UNREAD = "Not checked. Remove this description if it is only a note."
"""Describes a custom property that was an unknown key until the editor saved it, so that it is still listed."""

_ELEMENT = (
    "id name physicalName physicalType logicalType businessName description synonyms deprecated tags "
    "authoritativeDefinitions customProperties properties quality relationships"
)

DOCUMENT = _keys(
    "apiVersion kind id name version status tenant domain dataProduct description context tags contractCreatedTs",
    "servers support price team roles authoritativeDefinitions customProperties",
    "schema slaProperties slaDefaultElement $schema dataset owner quality sla schemaChanges extends vars abstract",
)
OBJECT = _keys(_ELEMENT, "context dataGranularityDescription")
PROPERTY = _keys(
    _ELEMENT,
    "logical_type logicalTypeOptions required unique primaryKey primaryKeyPosition enum items map classification",
    "criticalDataElement encryptedName examples partitioned partitionKeyPosition semanticType",
    "transformDescription transformLogic transformSourceObjects",
)
RULE_DESCRIPTION = _keys(
    "id name description dimension tags method businessImpact schedule scheduler customProperties",
    "authoritativeDefinitions implementation",
)
SLA = _keys(
    "id property value valueExt unit element driver description schedule scheduler authoritativeDefinitions",
    "customProperties severity where timezone groupBy",
)
RELATIONSHIP = _keys("id type from to description customProperties")
