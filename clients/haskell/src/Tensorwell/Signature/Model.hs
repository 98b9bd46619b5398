{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE RecordWildCards #-}

-- | Which tensors are acceptable. The server checks every rule, so none is repeated here.
module Tensorwell.Signature.Model where

import Data.Aeson (ToJSON (..), Value (Null), object, (.=))
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.String (IsString (..))
import Data.Text (Text)
import Tensorwell.DType (DType, dtypeName)
import Tensorwell.Number (Number)
import Tensorwell.Request (objectWithoutNulls)

-- | Unlike a request, a signature does not say how to make its tensors. Start from 'signature'.
data Signature = Signature
  { -- | Every tensor that is acceptable.
    signatureTensors :: [TensorSignature],
    -- | Limits on the lengths that the shapes name.
    signatureDims :: Map Text LengthRange
  }
  deriving (Eq, Show)

-- | Accept these tensors and no others.
signature :: [TensorSignature] -> Signature
signature tensors = Signature tensors mempty

-- | @withDim name least greatest@ limits a named length. Both ends are included.
withDim :: Text -> Int -> Int -> Signature -> Signature
withDim name least greatest s =
  s {signatureDims = Map.insert name (LengthRange (Just least) (Just greatest)) (signatureDims s)}

-- | The lengths that a name may stand for. Both ends are included, and either may be open.
data LengthRange = LengthRange {rangeMin :: Maybe Int, rangeMax :: Maybe Int}
  deriving (Eq, Show)

-- | What one tensor must be. Start from 'tensor'.
data TensorSignature = TensorSignature
  { wantedName :: Text,
    wantedDType :: DType,
    wantedShape :: [Length],
    -- | The least value that an element may have.
    wantedMin :: Maybe Number,
    -- | The greatest value that an element may have.
    wantedMax :: Maybe Number,
    -- | Whether the tensor may be absent.
    wantedOptional :: Bool
  }
  deriving (Eq, Show)

-- | A tensor that must be present, and may have any values.
tensor :: Text -> DType -> [Length] -> TensorSignature
tensor name dtype shape = TensorSignature name dtype shape Nothing Nothing False

-- | Set the least value, which is included.
withMin :: Number -> TensorSignature -> TensorSignature
withMin least t = t {wantedMin = Just least}

-- | Set the greatest value, which is included.
withMax :: Number -> TensorSignature -> TensorSignature
withMax greatest t = t {wantedMax = Just greatest}

-- | Let the tensor be absent.
optional :: TensorSignature -> TensorSignature
optional t = t {wantedOptional = True}

-- | One dimension of a shape. A string literal is a 'Named' length.
data Length
  = Fixed Int
  | -- | The same length wherever the name appears. A name has a letter in it.
    Named Text
  | -- | It goes by its tensor's name and its axis, as in @pixels.2@.
    AnyLength
  deriving (Eq, Show)

instance IsString Length where
  fromString = Named . fromString

instance ToJSON Signature where
  toJSON Signature {..} = object ["dims" .= signatureDims, "tensors" .= signatureTensors]

instance ToJSON LengthRange where
  toJSON LengthRange {..} = objectWithoutNulls ["min" .= rangeMin, "max" .= rangeMax]

instance ToJSON TensorSignature where
  toJSON TensorSignature {..} =
    objectWithoutNulls
      [ "name" .= wantedName,
        "dtype" .= dtypeName wantedDType,
        "shape" .= wantedShape,
        "min" .= wantedMin,
        "max" .= wantedMax,
        "optional" .= wantedOptional
      ]

instance ToJSON Length where
  toJSON (Fixed count) = toJSON count
  toJSON (Named name) = toJSON name
  toJSON AnyLength = Null
