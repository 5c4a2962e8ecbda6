"""Check an ontology with the HermiT reasoner, through owlready2."""

import io
import shutil

from pyoxigraph import Literal, Quad, RdfFormat, serialize

from lakb.errors import LakbError, NonConformingError
from lakb.ontology import Ontology
from lakb.ontology.terms import LAKB, OWL, RDFS, SH, XSD, short


def check_consistency(ontology: Ontology) -> int:
    """Raise unless the ontology is consistent and each class can have members. Gives the number of classes."""
    try:
        import owlready2
    except ImportError:
        raise LakbError("--ontology needs owlready2. Install lakb with the extra `owl`.") from None
    if not shutil.which(owlready2.JAVA_EXE):
        raise LakbError("--ontology needs Java, which runs the HermiT reasoner. Install a Java runtime.")
    world = owlready2.World()
    text = serialize(map(_with_times, filter(_is_logic, ontology.stored)), format=RdfFormat.N_TRIPLES) or b""
    world.get_ontology(LAKB.iri).load(fileobj=io.BytesIO(text), format="ntriples")
    try:
        owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        raise NonConformingError(
            "HermiT finds the ontology inconsistent: its statements contradict each other."
        ) from None
    except owlready2.OwlReadyJavaError as error:
        cause = next((line for line in str(error).splitlines() if "Exception" in line), str(error))
        raise LakbError(f"HermiT cannot check the ontology: {cause}") from None
    if empty := sorted(
        short(kind.iri) for kind in world.inconsistent_classes() if kind is not owlready2.Nothing
    ):
        raise NonConformingError(f"HermiT finds that nothing can ever be a member of {', '.join(empty)}.")
    return len(list(world.classes()))


def _is_logic(quad: Quad) -> bool:
    """SHACL says nothing to a reasoner, and imports are already loaded."""
    return not (quad.predicate in SH or quad.object in SH or quad.predicate in (OWL.imports, RDFS.comment))


def _with_times(quad: Quad) -> Quad:
    """OWL 2 has no xsd:date, so a date stands as its first moment."""
    subject, value = (XSD.dateTime if term == XSD.date else term for term in (quad.subject, quad.object))
    if isinstance(value, Literal) and value.datatype == XSD.date:
        value = Literal(f"{value.value[:10]}T00:00:00Z", datatype=XSD.dateTime)
    return Quad(subject, quad.predicate, value)  # type: ignore[arg-type]
